"""Speech streams and the worker that computes them."""

"""The GPU path: `python -m benchmarks.gpu` for the card, and `python -m benchmarks.gpu.host` for the work around it."""

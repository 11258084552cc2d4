"""Refits the predictor of the generator's norm statistics. Run it with `python -m firstword.models.kokoro.fitting`."""

"""Speech models, the voice catalogue and downloads."""

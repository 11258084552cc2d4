"""Resampling and encoding."""

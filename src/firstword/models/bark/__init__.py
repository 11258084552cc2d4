"""Bark, through transformers."""

"""Finds bracket tags and SSML in text that is still arriving."""

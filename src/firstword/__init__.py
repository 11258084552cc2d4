"""Firstword: a self-hosted speech server for voice agents."""

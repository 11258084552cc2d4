"""Kokoro, streamed from inside the sentence."""

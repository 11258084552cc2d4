"""Telling speech from silence, and speech to text."""

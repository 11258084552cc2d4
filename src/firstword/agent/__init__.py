"""The voice agent: hearing, recognition, the LLM, and taking turns."""

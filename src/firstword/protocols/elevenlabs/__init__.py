"""ElevenLabs' text-to-speech API: its HTTP routes, its listings and its two WebSockets."""

"""Wyoming, Home Assistant's protocol: events over plain TCP."""

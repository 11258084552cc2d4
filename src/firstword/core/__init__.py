"""Settings, errors, and the speech stream's interface."""

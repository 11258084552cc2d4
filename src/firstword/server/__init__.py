"""The web application: protocols joined to the local engine."""

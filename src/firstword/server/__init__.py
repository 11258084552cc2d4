"""The protocols joined to the models of this machine."""

"""The protocols joined to the models of other machines. It loads no model and reads no text."""

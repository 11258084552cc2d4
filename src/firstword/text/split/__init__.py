"""Cuts text that is still arriving into clauses, at places that depend on the text alone."""

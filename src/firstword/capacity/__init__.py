"""Measuring a speech server from outside: the load generator and its reports."""

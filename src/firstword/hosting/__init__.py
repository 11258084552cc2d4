"""What the server and the edge share: sockets, the application, draining, metrics and the log."""

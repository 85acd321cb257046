"""The server's own log: where its lines come from, and which of them go on record."""

"""One module per output of a fleet run."""

"""One module per output. Each is a function of the events or of the record."""

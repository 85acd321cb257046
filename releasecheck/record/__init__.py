"""A run's evidence on disk: writing it, reading it back, and going on with it."""

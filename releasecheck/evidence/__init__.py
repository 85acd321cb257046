"""Frozen, serialisable observations. They hold what was seen, never what it means."""

"""Chooses rows and models, runs them, and writes what happens to the journal."""

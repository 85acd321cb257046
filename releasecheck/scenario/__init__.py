"""Scenarios: requests in a file. They are read, written, taken from a record, run as a row, and made smaller."""

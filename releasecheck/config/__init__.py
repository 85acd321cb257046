"""The file of --config: read, checked, and turned into options and a policy."""

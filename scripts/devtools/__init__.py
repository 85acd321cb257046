"""What the commands in scripts/ and the tests' fixtures share. It needs only the standard library."""

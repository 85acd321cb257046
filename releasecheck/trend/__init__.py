"""Many records side by side: what changed, and at which build."""

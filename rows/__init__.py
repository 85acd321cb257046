"""The built-in rows: one file each, holding its probe, its verdict and its self-test cases."""

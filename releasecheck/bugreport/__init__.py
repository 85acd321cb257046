"""`releasecheck bugreport`: a record's failure as an issue for the maintainers. Nothing here is public."""

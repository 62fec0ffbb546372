"""Reading users' datasets."""

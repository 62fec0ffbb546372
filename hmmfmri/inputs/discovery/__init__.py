"""Which files are the runs, and which go with each."""

"""Group tests: from a study's question to corrected p values."""

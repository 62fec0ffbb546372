"""One reader for each tool that prepares data, with all that is peculiar to it."""

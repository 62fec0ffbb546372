"""The output folder: its layout, its tables and its work files."""

"""Reading an output folder: for the report, for later steps, and for users of Python."""

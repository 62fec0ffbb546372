"""The public functions of Python, each a thin way into the code that the command runs."""

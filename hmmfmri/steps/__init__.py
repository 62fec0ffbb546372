"""One plain function for each rule of the workflow."""

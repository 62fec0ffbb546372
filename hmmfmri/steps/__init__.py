"""One module for each rule, with one function of its name: read, call the layers below, write."""

"""Reading BIDS datasets and writing derivatives."""

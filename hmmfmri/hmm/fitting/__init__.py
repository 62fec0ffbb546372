"""The one EM loop, its starts, and the search among them."""

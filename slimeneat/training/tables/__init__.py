"""Tables of data, and models of them."""

"""The array operations that rules and activations are written in, and the means to run them."""

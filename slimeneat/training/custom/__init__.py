"""Evolving networks for the user's own task: a fitness function, or any Gymnasium env."""

"""What there is to train on: volleyball, any other env, a fitness function, a truth table, or a table of data."""

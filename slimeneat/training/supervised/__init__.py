"""Networks for tables: evolved graphs whose weights are solved for or trained by gradient descent."""

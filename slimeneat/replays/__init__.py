"""Recording games and showing them."""

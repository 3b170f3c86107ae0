"""Slime volleyball: its rules, features, drawing and agents."""

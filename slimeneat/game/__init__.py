"""The game: rules, features, the baseline, drawing, and whole-game rollouts."""

"""NEAT on arrays. Nothing here knows the task."""

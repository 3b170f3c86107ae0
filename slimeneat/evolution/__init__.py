"""NEAT, and the learners that improve weights within a generation. Nothing here knows a task."""

"""Training at volleyball: its settings, its league, and two learners of its own."""

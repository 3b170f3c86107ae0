"""Players as users meet them: loaded by name or from a file, asked to act, and scored."""

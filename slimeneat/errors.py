"""The one error that stands for a user's mistake rather than ours."""


class InputError(ValueError):
    """Bad input. The message is one line that names the cause."""

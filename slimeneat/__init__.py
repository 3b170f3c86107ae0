"""Slime volleyball for Gymnasium, and a NEAT trainer for it. Importing the package registers the envs."""

import lazy_loader

import slimeneat.sims  # noqa: F401

# The public names are those of __init__.pyi. Each is imported on first use, since it brings in numba or an extra.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
_NEED_EXTRAS = {"NEATClassifier", "NEATRegressor", "env", "parallel_env", "sb3_vec_env"}
__all__ = [name for name in __all__ if name not in _NEED_EXTRAS]  # so that `import *` always works

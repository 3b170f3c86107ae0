"""What the studies report with."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from slimeneat.training.evolution.selection import ranks

_RESAMPLES = 2000


def interval(values: ArrayLike, statistic: Callable[..., Any] = np.mean) -> np.ndarray:
    """The low and high ends of the 95% bootstrap interval, over the first axis."""
    values = np.asarray(values)
    resamples = values[np.random.default_rng(0).integers(len(values), size=(_RESAMPLES, len(values)))]
    return np.percentile(statistic(resamples, axis=1), [2.5, 97.5], axis=0)


def rank_correlation(one: np.ndarray, other: np.ndarray) -> float:
    """Spearman's, and 0 where either side is constant."""
    a, b = ranks(one) - 0.5, ranks(other) - 0.5
    spread = np.sqrt((a @ a) * (b @ b))
    return float(a @ b / spread) if spread else 0.0

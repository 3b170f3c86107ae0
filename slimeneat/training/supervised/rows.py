"""Examples as arrays, and how predictions on them are judged."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from slimeneat.compute.lanes import to_blocks


@dataclass(frozen=True)
class Rows:
    """A table has one moment. A sequence has several, and a target after each.

    For classes, a target is +1 on the row's own output and −1 on the others; two classes share one output.
    """

    inputs: np.ndarray  # (moments, rows, inputs)
    targets: np.ndarray  # (outputs, moments · rows)
    classify: bool

    def __len__(self) -> int:
        return self.inputs.shape[1]

    @cached_property
    def blocks(self) -> np.ndarray:
        """The inputs as (blocks, moments, inputs, WIDTH)."""
        return np.stack([to_blocks(moment) for moment in self.inputs], axis=1)

    def take(self, rows: np.ndarray) -> Rows:
        targets = self.targets.reshape(len(self.targets), -1, len(self))[..., rows]
        return Rows(self.inputs[:, rows], targets.reshape(len(targets), -1), self.classify)

    def error(self, predictions: np.ndarray) -> np.ndarray:
        """Mean squared error over the last two axes. For classes, overshooting a target costs nothing."""
        miss = np.maximum(1 - predictions * self.targets, 0) if self.classify else predictions - self.targets
        return np.square(miss).mean(axis=(-2, -1))

    def wrong(self, predictions: np.ndarray) -> np.ndarray:
        """The share of rows given the wrong class."""
        return (class_of(predictions) != class_of(self.targets)).mean(axis=-1)


def class_of(outputs: np.ndarray) -> np.ndarray:
    """From (..., outputs, rows) to class numbers."""
    return (outputs[..., 0, :] > 0).astype(np.int64) if outputs.shape[-2] == 1 else outputs.argmax(axis=-2)


def class_targets(classes: np.ndarray, count: int) -> np.ndarray:
    own = np.where(np.arange(count)[:, None] == classes.ravel(), 1.0, -1.0)
    return own[1:] if count == 2 else own

"""Linear readouts of fixed features, with the penalty chosen by cross-validation: ridge, and logistic for classes."""

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from slimeneat.networks.rows import class_of

_RIDGE_PENALTIES = np.logspace(-3, 6, 28)
_LOGISTIC_PENALTIES = np.logspace(3.5, -2.5, 13)  # from the strongest, since each fit starts from the last
_FOLDS, _FOLDED_CELLS = 5, 10**6  # above that many rows × (features + classes), one fold is enough
_CURVATURE = 0.05  # a usual value of p(1 − p)
_ROUGH, _FINE = 1e-5, 1e-7  # shares of the loss by which a step must lower it


class Batch:
    """Some rows' features, as float32 of shape (features, rows), and their targets as `Rows` has them."""

    def __init__(self, features: np.ndarray, targets: np.ndarray) -> None:
        self.features = np.ascontiguousarray(features, np.float32)
        self.targets = targets

    @cached_property
    def classes(self) -> np.ndarray:
        return class_of(self.targets)


class Readout(NamedTuple):
    weights: np.ndarray  # (outputs, features)
    intercepts: np.ndarray  # (outputs, 1)

    def __call__(self, features: np.ndarray) -> np.ndarray:
        return self.weights @ features + self.intercepts


class Components:
    """The principal components of some features, in which a ridge of any penalty is a division.

    Rows come in batches, which may be made afresh on each pass, so that a long table needs little memory.
    """

    def __init__(self, batches: Iterable[Batch]) -> None:
        self._batches = batches
        self.count = 0
        feature_sums = target_sums = gram = products = np.zeros(())
        for batch in batches:
            features = batch.features.astype(np.float64)
            feature_sums = feature_sums + features.sum(axis=1, keepdims=True)
            target_sums = target_sums + batch.targets.sum(axis=1, keepdims=True)
            gram = gram + features @ features.T
            products = products + batch.targets @ features.T
            self.count += features.shape[1]
        self._centre, self._level = feature_sums / self.count, target_sums / self.count
        squares, self._axes = np.linalg.eigh(gram - feature_sums * self._centre.T)
        self.squares = np.maximum(squares, 0)
        self._products = (products - target_sums * self._centre.T) @ self._axes

    def scores(self, features: np.ndarray) -> np.ndarray:
        return self._axes.T @ (features - self._centre)

    def readout(self, weights: np.ndarray, intercepts: np.ndarray) -> Readout:
        """Turn a readout of the components into one of the features."""
        weights = weights @ self._axes.T
        return Readout(weights, intercepts - weights @ self._centre)

    def ridge(self, penalty: float) -> Readout:
        return self.readout(self._products / (self.squares + penalty), self._level)

    def ridge_penalty(self) -> float:
        """Return the penalty with the least leave-one-out error, which has a closed form."""
        errors = np.zeros(len(_RIDGE_PENALTIES))
        for batch in self._batches:
            scores = self.scores(batch.features)
            shrinkage = 1 / (self.squares + _RIDGE_PENALTIES[:, None])
            leverages = 1 / self.count + shrinkage @ np.square(scores)
            for index, shrink in enumerate(shrinkage):
                residuals = batch.targets - self._level - (self._products * shrink) @ scores
                errors[index] += np.square(residuals / np.maximum(1 - leverages[index], 1e-12)).sum()
        return float(_RIDGE_PENALTIES[errors.argmin()])

    def logistic(self, penalty: float) -> Readout:
        start = np.zeros((1, len(self._level), len(self.squares) + 1))
        (weights,) = self._descend(penalty, start, _FINE)
        return self.readout(weights[:, :-1], weights[:, -1:])

    def logistic_penalty(self) -> float:
        """Return the penalty with the least cross-validated log loss. The rows must be one batch."""
        (batch,) = self._batches
        features, targets, classes = batch.features, batch.targets, batch.classes
        folds = _FOLDS if self.count * (len(features) + len(targets)) <= _FOLDED_CELLS else 1
        fold = np.argsort(classes, kind="stable").argsort() % _FOLDS  # each has its share of each class
        is_held = fold == np.arange(folds)[:, None]
        weights = np.zeros((folds, len(targets), len(features) + 1))
        losses = []
        for penalty in _LOGISTIC_PENALTIES:
            weights = self._descend(penalty, weights, _ROUGH, ~is_held)
            logits = self.readout(weights[..., :-1], weights[..., -1:])(features)
            losses.append(log_loss(logits, classes)[0][is_held].sum())
            if np.argmin(losses) < len(losses) - 2 and losses[-1] > 1.02 * min(losses):
                break
        return float(_LOGISTIC_PENALTIES[np.argmin(losses)])

    def _descend(
        self, penalty: float, start: np.ndarray, tolerance: float, is_used: np.ndarray | None = None
    ) -> np.ndarray:
        """Fit a logistic regression to each mask of rows. Weights are (masks, outputs, components and an intercept)."""
        from scipy.optimize import minimize

        penalties = np.append(np.full(len(self.squares), penalty), 1e-3)  # a class with no rows keeps a finite logit
        # In these units the loss curves about equally in every direction, which L-BFGS needs far fewer steps for.
        units = (_CURVATURE * np.append(self.squares, self.count) + penalties) ** -0.5

        def loss_and_gradient(flat: np.ndarray) -> tuple[float, np.ndarray]:
            weights = flat.reshape(start.shape) * units
            readout = Readout(*(part.astype(np.float32) for part in self.readout(weights[..., :-1], weights[..., -1:])))
            loss = (penalties * weights**2).sum() / 2
            gradient = penalties * weights
            for batch in self._batches:
                losses, slopes = log_loss(readout(batch.features), batch.classes)
                if is_used is not None:
                    losses *= is_used
                    slopes *= is_used[:, None]
                loss += losses.sum(dtype=np.float64)
                by_intercept = slopes.sum(axis=-1, keepdims=True, dtype=np.float64)
                gradient[..., :-1] += (slopes @ batch.features.T - by_intercept * self._centre.T) @ self._axes
                gradient[..., -1:] += by_intercept
            return loss, (gradient * units).ravel()

        options = {"ftol": tolerance, "maxiter": 500}
        found = minimize(loss_and_gradient, (start / units).ravel(), jac=True, method="L-BFGS-B", options=options)
        return found.x.reshape(start.shape) * units


def probabilities(logits: np.ndarray) -> np.ndarray:
    """Turn (..., outputs, rows) into (..., classes, rows). A lone output is the second class's lead over the first."""
    if logits.shape[-2] == 1:
        logits = np.concatenate((np.zeros_like(logits), logits), axis=-2)
    powers = logits - logits.max(axis=-2, keepdims=True)
    np.exp(np.maximum(powers, -60, out=powers), out=powers)  # any less would be subnormal in float32, and slow
    powers /= powers.sum(axis=-2, keepdims=True)
    return powers


def log_loss(logits: np.ndarray, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's loss, and its derivative by each logit."""
    chances = probabilities(logits)
    rows = np.arange(len(classes))
    losses = -np.log(chances[..., classes, rows])
    chances[..., classes, rows] -= 1
    return losses, chances[..., -logits.shape[-2] :, :]


def temperature(outputs: np.ndarray, classes: np.ndarray) -> float:
    """Return the divisor that turns outputs into the likeliest logits, on rows that did not train them.

    As in Platt's scaling, a label is doubted by one part in the number of rows, so that no mistakes is no certainty.
    """
    doubt = 1 / (len(classes) + 2)

    def loss(divisor: float) -> float:
        surprise = -np.log(probabilities(outputs / divisor))
        return (1 - doubt) * surprise[classes, np.arange(len(classes))].mean() + doubt * surprise.mean()

    return float(min(np.logspace(-1.5, 2, 36), key=loss))

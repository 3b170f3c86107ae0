"""The last step of a fit: choosing the graph, and fitting its weights to more rows than the search saw."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from slimeneat.backends.base import Backend
from slimeneat.evolution.learners.readout import Batch, Components, Readout, probabilities, temperature
from slimeneat.evolution.learners.ridge import exposed, with_readout
from slimeneat.networks.genomes import Genomes
from slimeneat.networks.rows import Rows, class_of

_LARGE_GAIN = 0.05  # of errors that are near 1 for a guess; too much to give up, however few rows show it
_LEAST_SPREAD = 0.05  # a node that barely varies is not scaled up without bound
_BATCH_ROWS, _KEPT_FEATURES = 2**14, 2**25
_LAST_STEPS = 300


class Refit(NamedTuple):
    fitted_to: Callable[[Rows], Genomes]
    temperature: float


@dataclass(frozen=True)
class _Batches:
    """The features of `rows`, made afresh on each pass."""

    rows: Rows
    features: Callable[[Rows], np.ndarray]

    def __iter__(self) -> Iterator[Batch]:
        for start in range(0, len(self.rows), _BATCH_ROWS):
            rows = self.rows.take(slice(start, start + _BATCH_ROWS))
            yield Batch(self.features(rows), rows.targets)


class CrossValidatedReadout:
    """Fits a readout to a graph with no outputs or, given None, to the inputs alone. `rows` choose its penalty."""

    def __init__(self, graph: Genomes | None, settle: int, rows: Rows) -> None:
        self._graph = graph
        self._settle = settle
        rows = rows.take(slice(_BATCH_ROWS))
        features = self._features(rows)
        self._scale = np.maximum(features.std(axis=1), _LEAST_SPREAD)
        self._scale[: rows.inputs.shape[2]] = 1  # numbers are already scaled, and a rare category should stay small
        components = Components([Batch(features / self._scale[:, None], rows.targets)])
        self._penalty = components.logistic_penalty() if rows.classify else components.ridge_penalty()

    def fitted_to(self, rows: Rows) -> Genomes:
        batches = _Batches(rows, lambda batch: self._features(batch) / self._scale[:, None])
        components = Components(list(batches) if len(rows) * len(self._scale) <= _KEPT_FEATURES else batches)
        weights, intercepts = (components.logistic if rows.classify else components.ridge)(self._penalty)
        return with_readout(self._graph, Readout(weights / self._scale, intercepts))

    def _features(self, rows: Rows) -> np.ndarray:
        return rows.outputs(exposed(self._graph), self._settle)[0] if self._graph else rows.inputs[0].T


def ridge_refit(graph: Genomes, settle: int, training: Rows, validation: Rows, both: Rows) -> Refit:
    """Keep the evolved graph only if it clearly beats a linear model on the validation rows."""
    linear, evolved = (CrossValidatedReadout(each, settle, both) for each in (None, graph))
    errors = [_errors(each.fitted_to(training), settle, validation) for each in (linear, evolved)]
    gains = errors[0] - errors[1]
    is_better = gains.mean() > min(gains.std() / np.sqrt(len(gains)), _LARGE_GAIN)
    return Refit((evolved if is_better else linear).fitted_to, temperature=1.0)


def backprop_refit(network: Genomes, validation: Rows, backend: Backend, seed: int) -> Refit:
    """Go on descending from the champion's weights."""
    from slimeneat.evolution.learners.backprop import Backprop

    def fitted_to(rows: Rows) -> Genomes:
        return Backprop(rows, rows, backend).trained(network, np.random.default_rng(seed), _LAST_STEPS)

    if not validation.classify:
        return Refit(fitted_to, 1.0)
    return Refit(fitted_to, temperature(validation.predictions(network, 1), class_of(validation.targets)))


def _errors(network: Genomes, settle: int, rows: Rows) -> np.ndarray:
    """Return each row's squared error, which for classes is that of the probabilities: the Brier score."""
    outputs = rows.predictions(network, settle)
    if not rows.classify:
        return np.square(outputs - rows.targets)[0]
    misses = probabilities(outputs)
    misses[class_of(rows.targets), np.arange(len(rows))] -= 1
    return np.square(misses).sum(axis=0)

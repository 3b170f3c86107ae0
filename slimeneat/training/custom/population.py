"""Evolution for callers who own the loop."""

import time
from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike

from slimeneat.compute.device import CPU
from slimeneat.errors import InputError
from slimeneat.networks.network import Network, NetworkBatch
from slimeneat.training.custom.config import function_config
from slimeneat.training.custom.functions import Evolved, FunctionState
from slimeneat.training.custom.state import first_fields
from slimeneat.training.state import Metrics


class Population:
    """`ask` for networks, then `tell` their fitness, of which higher is better."""

    def __init__(
        self,
        inputs: int,
        outputs: int,
        size: int | None = None,
        seed: int | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        config = function_config(settings, size, None, inputs=inputs, outputs=outputs, seed=seed)
        self._state = FunctionState(**first_fields(config, inputs, outputs))
        self._asked_at: float | None = None

    @property
    def generation(self) -> int:
        """How many generations have been told their fitness."""
        return self._state.generation.number

    @property
    def best(self) -> Network:
        """The fittest network so far."""
        return self._so_far().network

    @property
    def best_fitness(self) -> float:
        return self._so_far().fitness

    def ask(self) -> NetworkBatch:
        """This generation's networks, at rest. Asking again before `tell` gives the same ones."""
        self._asked_at = time.perf_counter()
        return NetworkBatch(self._state.candidates)

    def tell(self, fitness: ArrayLike) -> Metrics:
        """Breed the next generation, from a value per network in `ask`'s order. After an error, nothing has changed."""
        if self._asked_at is None:
            raise InputError("call ask() before each tell()")
        self._state, metrics = self._state.conclude(self._state.scored(fitness), CPU, self._asked_at)
        self._asked_at = None
        return metrics

    def _so_far(self) -> Evolved:
        if not self.generation:
            raise InputError("no network has a fitness yet; call ask() and tell() first")
        return self._state.summary()

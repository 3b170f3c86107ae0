"""What runs on the user's own tasks share."""

from collections.abc import Mapping, Set
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from slimeneat.compute.device import Backend
from slimeneat.errors import InputError
from slimeneat.networks.network import NetworkBatch
from slimeneat.training.custom.config import CustomConfig
from slimeneat.training.evolution.founders import skeleton
from slimeneat.training.evolution.generation import Generation
from slimeneat.training.state import Champion, State

AnyCustomConfig = TypeVar("AnyCustomConfig", bound=CustomConfig)
MAX_FITNESS = 1e300  # sums of fitness must stay finite


@dataclass(frozen=True, kw_only=True)
class CustomState(State[AnyCustomConfig]):
    @property
    def is_solved(self) -> bool:
        goal, score = self.config.goal, self.champion.score
        return goal is not None and score is not None and score >= goal

    @property
    def is_finished(self) -> bool:
        return self.is_solved or super().is_finished

    def describe_end(self) -> str:
        if self.is_solved:
            return f"This run has reached its goal of {self.config.goal:g}; for more, start one with a higher goal."
        return super().describe_end()

    def rehearse(self, backend: Backend) -> None:
        """The user's task is left out, since it may be slow or count its calls."""
        candidates = self.generation.candidates(self.config)
        NetworkBatch(candidates.take([0])).activate(np.zeros((1, candidates.inputs)))
        self.generation.breed(np.zeros(len(candidates)), self.config)


def first_fields(config: CustomConfig, inputs: int, outputs: int) -> dict[str, Any]:
    """Those of a new `State`."""
    template = skeleton(inputs, outputs, config.network)
    generation = Generation.first(template, config.network.weight_spread, config.population.size, config.seed)
    return {"config": config, "generation": generation, "champion": Champion(template)}


def as_list(values: Any, count: int, generation: int) -> Any:
    """`values`, if there is one for each of `count` genomes."""
    try:
        if isinstance(values, Mapping | Set | bytes):  # these iterate, but not over a value per genome in order
            raise TypeError
        values = values.tolist() if hasattr(values, "tolist") else list(values)
        given = len(values)
    except TypeError:
        raise InputError(f"generation {generation}: expected {count} fitness values, not {values!r:.40}") from None
    if given != count:
        blamed = f"genome {given} has none" if given < count else f"there is no genome {count}"
        raise InputError(f"generation {generation}: {given} fitness values for {count} genomes, so {blamed}")
    return values


def checked_fitness(values: Any, count: int, generation: int) -> np.ndarray:
    """One finite number per genome, or an error that names the first genome without one."""
    fitness = np.empty(count)
    for index, value in enumerate(as_list(values, count, generation)):
        try:
            number = float(value) if isinstance(value, float | np.floating) else _as_number(value)
        except (TypeError, ValueError, OverflowError):
            number = np.nan
        if not abs(number) <= MAX_FITNESS:
            raise InputError(
                f"generation {generation}: the fitness of genome {index} is {value!r:.40}, not a finite number"
            )
        fitness[index] = number
    return fitness


def _as_number(value: Any) -> float:
    """A lone element of a list, array or tensor counts too. Text does not."""
    (number,) = np.ravel(value.tolist() if hasattr(value, "tolist") else value).tolist()
    return float(number + 0.0)

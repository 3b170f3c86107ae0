"""Evolution by the user's fitness function: `evolve`, and `Population` for callers who own the loop."""

from collections.abc import Callable, Mapping, Set
from importlib.resources import files
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from slimeneat.backends.base import Backend
from slimeneat.backends.choice import choose_backend
from slimeneat.backends.cpu import CPU
from slimeneat.backends.ray import connect
from slimeneat.errors import InputError
from slimeneat.evolution.generation import skeleton
from slimeneat.networks.genomes import MAX_GENES, Genomes
from slimeneat.networks.network import Network, NetworkBatch
from slimeneat.training.checkpoints import Champion, Checkpoint
from slimeneat.training.config import RunConfig, configure, read_preset
from slimeneat.training.run_log import Metrics
from slimeneat.training.tasks.base import Scored, Task
from slimeneat.training.trainer import Folder, Result, Trainer, reporting_to, run_task

GENERAL_PRESET = files(__package__) / "general.toml"
Settings = Mapping[str, Any] | None
MAX_FITNESS = 1e300  # sums of fitness must stay finite


class FunctionConfig(RunConfig):
    kind: Literal["function"] = "function"
    goal: float | None = None
    inputs: int = Field(ge=1, le=MAX_GENES)
    outputs: int = Field(ge=1, le=MAX_GENES)

    @property
    def score_name(self) -> str:
        return "fitness"


class FunctionTask(Task[FunctionConfig]):
    """The champion is the candidate with the highest fitness ever given. A step is one network's evaluation."""

    def __init__(self, config: FunctionConfig, backend: Backend, function: Any = None, batch: bool = False) -> None:
        super().__init__(config, backend, skeleton(config.inputs, config.outputs, config.network))
        self._function = function
        self._takes_batch = batch

    def fitness(self, candidates: Genomes) -> np.ndarray:
        number = self.generation.number + 1
        shares = self.backend.shares(len(candidates))
        parts = [candidates] if len(shares) == 1 else map(candidates.take, shares)
        values = self.backend.map(_call, ((self._function, self._takes_batch, part, number) for part in parts))
        return checked_fitness([value for part in values for value in part], len(candidates), number)

    def validate(self, champion: Champion, scored: Scored) -> tuple[Champion, None]:
        fitness = scored.candidate_fitness
        self.steps = len(fitness)
        if champion.score is None or fitness.max() > champion.score:
            best = scored.candidates.take([fitness.argmax()])
            champion = Champion(best, self.generation.number + 1, float(fitness.max()))
        return champion, None


def _call(function: Callable[[Any], Any], takes_batch: bool, genomes: Genomes, generation: int) -> list[Any]:
    batch = NetworkBatch(genomes)
    return _as_list(function(batch), len(batch), generation) if takes_batch else list(map(function, batch))


def _configure(settings: Settings, checkpoint: Checkpoint | None, **arguments: Any) -> FunctionConfig:
    arguments["population.size"] = arguments.pop("size")
    given = {**(settings or {}), **{key: value for key, value in arguments.items() if value is not None}}
    return configure(FunctionConfig, read_preset(GENERAL_PRESET) | {"generations": 1000}, given, checkpoint)


def evolve(
    fitness: Callable[[Any], Any],
    inputs: int | None = None,
    outputs: int | None = None,
    *,
    batch: bool = False,
    goal: float | None = None,
    generations: int | None = None,
    seconds: float | None = None,
    size: int | None = None,
    seed: int | None = None,
    settings: Settings = None,
    callback: Callable[[Result], object] | None = None,
    out: Folder = None,
    resume: Folder = None,
    ray: str | None = None,
) -> Result:
    """Evolve networks until the goal or the first limit, and return the run with its fittest network.

    Args:
        fitness: Takes a `Network` and gives a number, of which higher is better.
        inputs: How many each network has. A resumed run knows this and the next.
        outputs: How many each network has.
        batch: Whether `fitness` takes a `NetworkBatch` instead, and gives a number for each network.
        goal: Stop at this fitness.
        generations: Stop at this many in all. With neither limit, it is 1,000.
        seconds: Stop after this much training; on resume, this much more.
        size: The number of genomes, which is 150 by default.
        seed: Decides the whole run, and is 0 by default.
        settings: Evolution settings, whose keys may be dotted.
        callback: Takes the run so far after each generation, and stops it by returning True.
        out: A new run folder. Without it, nothing is written.
        resume: A run folder to continue. Only the limits may change.
        ray: A Ray cluster's address, or "local". A batch is then one core's share of the population.
    """
    shape = {"inputs": inputs, "outputs": outputs, "size": size, "seed": seed}

    def make_task(checkpoint: Checkpoint | None) -> FunctionTask:
        config = _configure(settings, checkpoint, **shape, goal=goal, generations=generations, seconds=seconds)
        return FunctionTask(config, choose_backend(ray=ray), fitness, batch)

    with connect(ray):
        return run_task(make_task, out, resume, reporting_to(callback)).result()


class Population:
    """`ask` for networks, then `tell` their fitness, of which higher is better. The arguments are `evolve`'s."""

    def __init__(
        self, inputs: int, outputs: int, size: int | None = None, seed: int | None = None, settings: Settings = None
    ) -> None:
        config = _configure(settings, None, inputs=inputs, outputs=outputs, size=size, seed=seed)
        self._trainer = Trainer(FunctionTask(config, CPU))
        self._asked = 0  # how many networks wait for their fitness

    @property
    def generation(self) -> int:
        """How many generations have been told their fitness."""
        return self._trainer.state.generation.number

    @property
    def best(self) -> Network:
        """The fittest network so far."""
        return self._trainer.result().network

    @property
    def best_fitness(self) -> float:
        return self._trainer.result().fitness

    def ask(self) -> NetworkBatch:
        """Return this generation's networks, at rest. Asking again before `tell` gives the same ones."""
        batch = NetworkBatch(self._trainer.ask())
        self._asked = len(batch)
        return batch

    def tell(self, fitness: ArrayLike) -> Metrics:
        """Breed the next generation from `fitness`, a value per network in `ask`'s order. An error changes nothing."""
        if not self._asked:
            raise InputError("call ask() before each tell()")
        metrics = self._trainer.tell(checked_fitness(fitness, self._asked, self.generation + 1))
        self._asked = 0
        return metrics


def _as_list(values: Any, count: int, generation: int) -> Any:
    """Return `values` as a list, if there is one for each of `count` genomes."""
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
    """Return one finite number per genome, or raise an error that names the first genome without one."""
    fitness = np.empty(count)
    for index, value in enumerate(_as_list(values, count, generation)):
        try:
            number = float(value) if isinstance(value, float | np.floating) else _as_number(value)
        except (TypeError, ValueError, OverflowError):
            number = np.nan
        if not abs(number) <= MAX_FITNESS:
            fault = f"the fitness of genome {index} is {value!r:.40}, not a finite number"
            raise InputError(f"generation {generation}: {fault}")
        fitness[index] = number
    return fitness


def _as_number(value: Any) -> float:
    """Convert a number. A lone element of a list, array or tensor counts too, but text does not."""
    (number,) = np.ravel(value.tolist() if hasattr(value, "tolist") else value).tolist()
    return float(number + 0.0)

"""The Sim interface: all that back ends, policies and env adapters know about a game."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import gymnasium
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec

from slimeneat.compute.ops import Batch
from slimeneat.compute.tracing import flatten
from slimeneat.networks.activations import LIMIT
from slimeneat.sims.results import Evaluation, Rollouts

if TYPE_CHECKING:
    from slimeneat.sims.policy import Policy

ActionSpace = spaces.Discrete[Any] | spaces.MultiDiscrete | spaces.MultiBinary | spaces.Box
_DEFAULT_STEPS = 1000  # for an env with no time limit of its own


class Environment:
    """What a policy can be made for: a `Sim`, or a `GymEnv` that Gymnasium steps."""

    id: str  # as registered with Gymnasium
    kwargs: Mapping[str, Any] = {}  # the user's keywords for it
    action_space: ActionSpace
    state_names: tuple[str, ...]  # one for each number of the plain observation
    players: tuple[str, ...] = ("player",)  # the name of each; a Sim may have two
    default_opponent: str | None = None
    test_episodes = 100  # how many `evaluate` plays unless told
    render_fps: float | None = None  # set if it can draw itself, as a Sim does by `scene`, `render` and `draw_pixels`

    @cached_property
    def spec(self) -> EnvSpec:
        return gymnasium.spec(self.id)

    @property
    def max_steps(self) -> int:
        return self.spec.max_episode_steps or _DEFAULT_STEPS

    def file_sections(self, policy: Policy) -> dict[str, Any]:
        """Return what a policy's file holds beside its network."""
        return {"env": {"id": self.id, "steps": policy.max_steps} | ({"kwargs": self.kwargs} if self.kwargs else {})}

    def evaluation(self, rollouts: Rollouts, seconds: float) -> Evaluation:
        """Sum up one agent's episodes."""
        return Evaluation.of(rollouts, seconds)

    def close(self) -> None:
        """Release whatever playing has opened. The environment can still be played afterwards."""


class LogEntry(NamedTuple):
    """The newest entry of an episode's log, which a Sim may go on changing until it starts the next."""

    changed: Batch  # in the last step
    count: Batch  # entries so far, this one included
    values: Any  # a tree of batches


@dataclass(frozen=True)
class Sim(Environment, ABC):
    """A game, written once for a batch of episodes in the operations of `compute.ops`.

    A subclass sets `action_space` and `random_ranges`, and writes `reset` and `step`. Its dataclass fields, if it
    has any, are the game's parameters. Its state is a NamedTuple, which may nest others, and whose every leaf is a
    number or a batch. Leaves are stored as float32, so a truth value comes back as 1 or 0.
    """

    random_ranges: ClassVar[tuple[tuple[float, float], ...]]  # an episode draws one number from each

    @abstractmethod
    def reset(self, randoms: tuple[Batch, ...]) -> Any:
        """Return the first state, given the episode's uniform random numbers."""

    @abstractmethod
    def step(self, state: Any, actions: tuple[Any, ...]) -> tuple[Any, Batch, Batch]:
        """Return the next state, the first player's reward, and whether the episode has terminated.

        `actions` has an entry per player: a number for a Discrete space, and otherwise a tuple of numbers, of which
        MultiBinary's are on above 0. A second player's reward is minus the first's. An episode that has terminated
        is still stepped while others in its batch go on, but its rewards no longer count.
        """

    def observe(self, state: Any, player: int) -> Any:
        """Return the NamedTuple that a player sees, which by default is the whole state."""
        return state

    # The rest is optional. First, for policies and training:

    def features(self, observation: Any, names: Sequence[str]) -> tuple[Batch, ...]:
        """Return the named functions of an observation. By default its own numbers are the only features."""
        known = dict(zip(self.state_names, flatten(observation), strict=True))
        return tuple(known[name] for name in names)

    def statistics(self, state: Any) -> Any:
        """Return the tree that rollouts report of their last state. It must stop changing at termination."""
        return ()

    blank_log_values: ClassVar[Any] = ()  # a `LogEntry`'s values before the first entry

    def log(self, entry: LogEntry, before: Any, after: Any) -> LogEntry:
        """Return the newest log entry after a step from one state to the next."""
        return entry

    # And for the env adapters:

    observation_bound: ClassVar[float] = LIMIT  # on every feature
    observations: ClassVar[dict[str, tuple[str, ...]]] = {}  # lists of features, offered by name beside "state"
    action_names: ClassVar[tuple[str, ...]] = ()
    action_tables: ClassVar[dict[str, Any]] = {"native": None}  # a table offers its rows as a Discrete space
    action_meanings: ClassVar[tuple[str, ...]] = ()  # of a table's rows, as Atari wrappers name them
    pixel_shape: ClassVar[tuple[int, int, int] | None] = None

    def info(self, state: Any, player: int) -> dict[str, Batch]:
        """Return whole numbers for an env's `info`."""
        return {}

    def fixed_randoms(self, options: dict[str, Any]) -> np.ndarray:
        """Return the values that `reset`'s options give to an episode's first random numbers."""
        return np.zeros(0, np.float32)

    def scene(self, state: Any, player: int) -> Any:
        """Return the tree of numbers that a picture from one player's side needs."""
        raise NotImplementedError

    def render(self, scene: np.ndarray) -> np.ndarray:
        """Draw a scene for people, as a new RGB image."""
        raise NotImplementedError

    def draw_pixels(self, canvas: np.ndarray, scene: np.ndarray) -> None:
        """Draw a scene as the observation "pixels"."""
        raise NotImplementedError

    @cached_property
    def id(self) -> str:  # type: ignore[override]
        name = f"{type(self).__module__}:{type(self).__name__}"
        return next(spec.id for spec in gymnasium.registry.values() if spec.kwargs.get("sim") == name)

    @property
    def example_randoms(self) -> tuple[Batch, ...]:
        """NumPy numbers, on which to run the Sim and see the shape of what it returns."""
        return tuple(np.float32(high) for _, high in self.random_ranges)

    @cached_property
    def state_names(self) -> tuple[str, ...]:  # type: ignore[override]
        return field_names(self.observe(self.reset(self.example_randoms), 0))


def field_names(tree: Any, prefix: str = "") -> tuple[str, ...]:
    """Name each leaf of a tree by its path, as in `ball_x`."""
    if not isinstance(tree, tuple):
        return (prefix.removesuffix("_"),)
    fields = zip(getattr(tree, "_fields", range(len(tree))), tree, strict=True)
    return tuple(name for field, branch in fields for name in field_names(branch, f"{prefix}{field}_"))

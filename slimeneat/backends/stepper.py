"""Episodes of any Sim that are stepped from outside, by the same machine code as whole rollouts on the CPU."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gymnasium import spaces

from slimeneat.compute.jit import Array, inlined, kernel, subroutine
from slimeneat.compute.lanes import WIDTH, block_count, load, store, store_columns, zeroed_rows
from slimeneat.compute.tracing import HoldsAddresses, leaf_count, run_traced
from slimeneat.errors import InputError
from slimeneat.sims import episode
from slimeneat.sims.base import Sim
from slimeneat.sims.policy import NO_POLICY, PolicyArrays, write_actions
from slimeneat.sims.seeding import Stream, random_number

# A report is two arrays. `observations` is (players, episodes, features). `outcomes` has a column per episode, and
# these rows, of which INFO is the first of each reported player's `Sim.info`.
Report = tuple[np.ndarray, np.ndarray]
REWARD, RUNNING, STEPS, INFO = range(4)

_ALREADY_SET = np.zeros(0)
_NO_OPPONENT = (np.empty((0, 0, WIDTH), np.float32), *NO_POLICY)
_NOT_FIXED = np.zeros(0, np.float32)
_ADVANCE, _REPORT, _ACTION_ROW, _ACTION_SIZE, _IS_BINARY = range(5)  # a header, which is quickest to pass as numbers
_FLOAT, _DOUBLE = np.dtype(np.float32), np.dtype(np.float64)
_PUBLIC = int(Stream.PUBLIC)


class Stepper(HoldsAddresses):
    """`count` episodes side by side. Episode `number[i]` of `seed[i]` is the next to start in place `i`.

    Reports hold the named `features` for every player, and `Sim.info` for the first `info_players`.
    """

    def __init__(self, sim: Sim, count: int, features: Sequence[str] = (), info_players: int = 0) -> None:
        self.sim = sim
        self.count = count
        self.seed = np.zeros(count, np.int64)
        self.number = np.zeros(count, np.int64)
        self.layout = episode.layout(sim)
        self.blocks = zeroed_rows(block_count(count), leaf_count(self.layout))
        self.info_names = tuple(sim.info(sim.reset(sim.example_randoms), 0))
        self._reported = tuple(features), info_players
        self._observation_shape = len(sim.players), count, len(features)
        self._outcome_shape = INFO + info_players * len(self.info_names), count
        self._ranges = np.array(sim.random_ranges, np.float64).reshape(-1, 2)
        report_rows = self._outcome_shape[0] + len(sim.players) * len(features)
        self._scratch = zeroed_rows(max(self.blocks.shape[1] + len(self._ranges), report_rows))

    def reset(self, which: np.ndarray, fixed_randoms: np.ndarray = _NOT_FIXED) -> None:
        """Start the next episode in the places that the mask `which` marks."""
        start = episode.machine_code(episode.start, self.sim).address
        _reset(self.blocks, start, which, self.seed, self.number, self._ranges, fixed_randoms, self._scratch)

    def set_action(self, player: int, place: int, action: np.ndarray) -> None:
        """Set one player's next action in one place, from a float64 array."""
        if not _set_action(self.blocks, self._header, self.layout.actions[player][0], place, action.ravel()):
            raise InputError("an action holds NaN")

    def set_policy_actions(self, which: np.ndarray, policy: tuple[np.ndarray, ...]) -> None:
        """Step a lone network in every place, and let it set its player's next actions in those that `which` marks.

        `policy` is a block of its activations for each block of episodes, and then its `PolicyArrays`.
        """
        _set_policy_actions(self.blocks, which, self._scratch, policy)

    def step(self, actions: np.ndarray = _ALREADY_SET, opponent: tuple[np.ndarray, ...] = _NO_OPPONENT) -> Report:
        """Play one step, and report it in new arrays.

        The first player's `actions`, and an `opponent` as in `set_policy_actions`, may be given here instead of
        beforehand. That takes one call and one pass over memory, and is the envs' usual path.
        """
        report = np.empty(self._observation_shape, _FLOAT), np.empty(self._outcome_shape, _DOUBLE)
        if not _step(self.blocks, self._header, actions.ravel(), self._scratch, *report, *opponent):
            raise InputError("an action holds NaN")
        return report

    def report(self, which: np.ndarray, earlier: Report | None = None) -> Report:
        """Describe the places that `which` marks, in an earlier report's arrays or else in new ones."""
        report = earlier or (np.empty(self._observation_shape, _FLOAT), np.empty(self._outcome_shape, _DOUBLE))
        _report_some(self.blocks, self._header, which, self._scratch, report)
        return report

    def read(self, place: int, function: Callable[..., Any], *arguments: Any) -> np.ndarray:
        """Return the leaves of `function(sim, episode, *arguments)` for one place."""
        code = episode.machine_code(function, self.sim, *arguments)
        values = np.empty(code.rows, _FLOAT)
        _read(self.blocks, code.address, place, self._scratch, values)
        return values

    @cached_property
    def _header(self) -> np.ndarray:
        space = self.sim.action_space
        advance = episode.machine_code(episode.advance, self.sim, False).address
        report = episode.machine_code(_report_rows, self.sim, *self._reported).address
        actions = self.layout.actions[0][0], np.prod(space.shape or 1), isinstance(space, spaces.MultiBinary)
        return np.array((advance, report, *actions), np.int64)


def _report_rows(sim: Sim, current: episode.Episode, features: Sequence[str], info_players: int) -> tuple[Any, ...]:
    infos = [tuple(sim.info(current.state, player).values()) for player in range(info_players)]
    observations = [episode.features(sim, current, player, features) for player in range(len(sim.players))]
    return current.reward, current.running, current.steps, *infos, *observations


@kernel
def _reset(
    blocks: Array, start: int, which: Array, seed: Array, number: Array, ranges: Array, fixed: Array, scratch: Array
) -> None:
    randoms = scratch[blocks.shape[1] :]
    for place in range(len(which)):
        if which[place]:
            for index in range(len(ranges)):
                drawn = random_number(ranges, index, seed[place], number[place], _PUBLIC)
                randoms[index, 0] = fixed[index] if index < len(fixed) else drawn
            run_traced(start, randoms, scratch)
            for row in range(blocks.shape[1]):
                blocks[place // WIDTH, row, place % WIDTH] = scratch[row, 0]
            number[place] += 1


@kernel
def _set_action(blocks: Array, header: Array, row: int, place: int, action: Array) -> bool:
    _copy_actions(blocks[place // WIDTH, row:], header, place % WIDTH, action)
    return _has_no_nan(action)


@kernel
def _set_policy_actions(blocks: Array, which: Array, scratch: Array, player: Any) -> None:
    activations = player[0]
    policy = PolicyArrays(*player[1:])
    for index in range(len(blocks)):
        rows = blocks[index, policy.headers[0].action_row :][: policy.readouts.shape[1]]
        for row in range(len(rows)):
            store(scratch, row, load(rows, row))
        write_actions(blocks[index], activations[index], policy, 0)
        for lane, is_chosen in enumerate(which[index * WIDTH : (index + 1) * WIDTH]):
            for row in range(0 if is_chosen else len(rows)):
                rows[row, lane] = scratch[row, lane]


@kernel
def _step(blocks: Array, header: Array, actions: Array, scratch: Array, observations: Array, outcomes: Array,
          activations: Array, headers: Array, readouts: Array, nodes: Array, edges: Array) -> bool:  # fmt: skip
    opponent = PolicyArrays(headers, readouts, nodes, edges)  # numba takes longer to check a tuple than its arrays
    if not _has_no_nan(actions):
        return False
    size = header[_ACTION_SIZE]
    for index in range(len(blocks)):
        block = blocks[index]
        first = index * WIDTH
        stop = min(first + WIDTH, outcomes.shape[1])
        _copy_actions(block[header[_ACTION_ROW] :], header, 0, actions[size * first : size * stop])
        if len(opponent.nodes):
            write_actions(block, activations[index], opponent, 0)
        run_traced(header[_ADVANCE], block, block)
        _report(block, header, first, stop, scratch, (observations, outcomes))
    return True


@kernel
def _report_some(blocks: Array, header: Array, which: Array, scratch: Array, report: Report) -> None:
    for place in range(len(which)):
        if which[place]:
            _report(blocks[place // WIDTH], header, place, place + 1, scratch, report)


@kernel
def _read(blocks: Array, address: int, place: int, scratch: Array, values: Array) -> None:
    run_traced(address, blocks[place // WIDTH], scratch)
    for row in range(len(values)):
        values[row] = scratch[row, place % WIDTH]


@inlined
def _has_no_nan(actions: Array) -> bool:
    valid = True
    for action in actions:
        valid &= action == action
    return valid


@inlined
def _copy_actions(rows: Array, header: Array, first_lane: int, actions: Array) -> None:
    size, is_binary = header[_ACTION_SIZE], header[_IS_BINARY]
    for index in range(size):
        row = rows[index, first_lane:]
        for lane in range(len(actions) // size):
            action = actions[np.uint64(size * lane + index)]
            row[lane] = action > 0 if is_binary else action  # a tiny press must not round to 0 as a float32


@subroutine
def _report(block: Array, header: Array, first: int, stop: int, scratch: Array, report: Report) -> None:
    """Describe the places `first` to `stop`, which lie in `block`."""
    run_traced(header[_REPORT], block, scratch)
    observations, outcomes = report
    lane = first % WIDTH
    features = observations.shape[2]
    for row in range(len(outcomes)):
        source, target = scratch[row, lane:], outcomes[row, first:stop]
        for index in range(len(target)):
            target[index] = source[index]
    for player in range(len(observations)):
        rows = scratch[len(outcomes) + player * features :]
        table = observations[player, first:stop]
        if len(table) == WIDTH and features >= 4:
            for start in range(0, features, 4):
                j = min(start, features - 4)
                store_columns(table, j, (load(rows, j), load(rows, j + 1), load(rows, j + 2), load(rows, j + 3)))
        else:
            for index in range(len(table)):
                for j in range(features):
                    table[index, j] = rows[j, lane + index]

"""Practice: games with noisy buttons, and from them the policy gradient of each player and of a critic.

The critic is one more compiled network. It estimates the points to come, so that a press is judged by the chance that
it made rather than by the rare point itself.
"""

from typing import NamedTuple

import numpy as np

from slimeneat.compute.jit import kernel, rule
from slimeneat.compute.lanes import WIDTH, load, splat, store, zeroed_rows
from slimeneat.compute.ops import fma, where
from slimeneat.compute.threads import run_in_chunks
from slimeneat.game import blocks
from slimeneat.game.blocks import (
    BALL,
    BLOCK_ROWS,
    FEATURE_ROWS,
    HELD,
    LEFT_SIDE,
    PRESSES,
    RIGHT,
    RIGHT_SIDE,
    SERVE_TABLE,
    TALLY,
    VIEW,
    Lineup,
)
from slimeneat.game.rules import GROUND, STATE_SCALE, Rules, has_solid_net
from slimeneat.networks.activations import SIGMOID, activate
from slimeneat.networks.numba_backward import backpropagate, collect, zeroed_sums
from slimeneat.networks.numba_step import step_network

STRETCH = 32  # steps between updates
_CRITIC_EVERY = 4  # neighbouring steps teach the critic much the same
_NOISE_ROWS = 4096
_DRILL_RANGES = (2, 0, 2, -8, -8), (4, np.pi, 3, 8, 8)  # the slime's x; the ball's bearing, distance and velocity
_DRILL_CORNER = 1.1, 2.2  # keeps the ball clear of the net and the ground
_REWARD, _NOTES = 3, 4  # a step's notes: how far each press was from its expectation, then the reward


class Rewards(NamedTuple):
    loss_weight: float
    discount: float
    trace: float  # λ of generalised advantage estimation (Schulman et al., 2016)


class Practice:
    """Blocks of endless games. In block `i`, player `pairings[i, 0]` meets opponent `pairings[i, 1]`."""

    def __init__(self, opponents: Lineup, pairings: np.ndarray, rules: Rules, rng: np.random.Generator) -> None:
        self._solid_net = has_solid_net(rules)
        self._opponents, self._pairings, self._rng = opponents, pairings, rng
        self._games, self._begun = zeroed_rows(len(pairings), BLOCK_ROWS + opponents.slots), False
        self._noise = rng.logistic(size=(_NOISE_ROWS + 3 * STRETCH, WIDTH)).astype(np.float32)
        self._spare: list[tuple[np.ndarray, ...]] = []  # work space, of which each thread borrows one

    def stretch(
        self, players: Lineup, critic: Lineup, serves: np.ndarray, rewards: Rewards, threads: int | None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Play on, with `serves` as blocks. Gives each block's ascent direction for its player and for the critic."""
        count = len(self._pairings)
        self._games[:, SERVE_TABLE:BLOCK_ROWS] = serves
        gradients = np.empty((count, players.parameters), np.float32), np.empty((count, critic.parameters), np.float32)
        jobs = np.column_stack((self._pairings, self._rng.integers(_NOISE_ROWS, size=count)))

        def work(start: int, stop: int) -> None:
            try:
                space = self._spare.pop()
            except IndexError:
                space = _work_space(players, critic)
            arrays = jobs[start:stop], self._games[start:stop], *(part[start:stop] for part in gradients)
            terms = rewards, self._solid_net, self._begun, self._noise
            _practise(players, critic, self._opponents, *terms, *arrays, *space)
            self._spare.append(space)

        run_in_chunks(work, count, 64, threads)
        self._begun = True
        return gradients

    def drill(self, share: float) -> None:
        """In that share of the games, put the player near the net with a slow ball just above it."""
        block, lane = np.nonzero(self._rng.random((len(self._games), WIDTH)) < share)
        x, angle, distance, vx, vy = self._rng.uniform(*_DRILL_RANGES, (len(block), 5)).T
        ball_x = np.maximum(x + distance * np.cos(angle), _DRILL_CORNER[0])
        ball_y = np.maximum(GROUND + distance * np.sin(angle), _DRILL_CORNER[1])
        bodies = np.broadcast_arrays(x, GROUND, 0, 0, ball_x, ball_y, vx, vy)
        rows = np.r_[RIGHT : RIGHT + 4, BALL : BALL + 4][:, None]
        self._games[block, rows, lane], self._games[block, HELD, lane] = bodies, 0
        self._games[block, VIEW + np.arange(8)[:, None], lane] = np.multiply(bodies, STATE_SCALE)


def _work_space(players: Lineup, critic: Lineup) -> tuple[np.ndarray, ...]:
    histories = zeroed_rows(STRETCH + 1, players.slots), zeroed_rows(STRETCH + 1, critic.slots)
    sums = zeroed_sums(max(players.parameters, critic.parameters))
    return *histories, zeroed_rows(STRETCH, _NOTES), zeroed_rows(max(players.slots, critic.slots)), sums


@kernel
def _practise(
    players: Lineup,
    critic: Lineup,
    opponents: Lineup,
    rewards: Rewards,
    solid_net: bool,
    begun: bool,
    noise: np.ndarray,
    jobs: np.ndarray,
    games: np.ndarray,
    player_gradient: np.ndarray,
    critic_gradient: np.ndarray,
    thoughts: np.ndarray,
    estimates: np.ndarray,
    notes: np.ndarray,
    slopes: np.ndarray,
    sums: np.ndarray,
) -> None:
    for job in range(len(jobs)):
        block, player, opponent = games[job], jobs[job, 0], jobs[job, 1]
        if not begun:
            blocks.begin(block)
        store(block, TALLY, 0.0)
        store(block, TALLY + 1, 0.0)
        for step in range(STRETCH + 1):
            blocks.decide(block, RIGHT_SIDE, thoughts[step], players, player)
            for row in range(FEATURE_ROWS):
                store(estimates[step], row, load(thoughts[step], row))
            step_network(estimates[step], FEATURE_ROWS, critic.plans[0].node_count, critic.nodes[0], critic.edges[0])
            if step < STRETCH:
                blocks.decide(block, LEFT_SIDE, block[BLOCK_ROWS:], opponents, opponent)
                _step_with_noise(block, solid_net, noise[jobs[job, 2] + 3 * step :], rewards.loss_weight, notes[step])
        _to_advantages(notes, estimates, critic.plans[0].slot[0], rewards)
        _teach_player(players, player, thoughts, notes, slopes, sums)
        collect(sums, player_gradient[job])
        _teach_critic(critic, estimates, notes, jobs[job, 2] % _CRITIC_EVERY, slopes, sums)
        collect(sums, critic_gradient[job])


@rule
def _step_with_noise(
    block: np.ndarray, solid_net: bool, noise: np.ndarray, loss_weight: float, notes: np.ndarray
) -> None:
    """Logistic noise presses a button with the probability sigmoid(margin)."""
    for button in range(3):
        margin = load(block, PRESSES + button)
        noisy = margin + load(noise, button)
        store(block, PRESSES + button, noisy)
        store(notes, button, where(noisy > 0.0, 1.0, 0.0) - activate(SIGMOID, margin))
    won, lost = load(block, TALLY), load(block, TALLY + 1)
    blocks.advance(block, solid_net)
    store(notes, _REWARD, fma(lost - load(block, TALLY + 1), loss_weight, load(block, TALLY) - won))


@rule
def _to_advantages(notes: np.ndarray, estimates: np.ndarray, slot: int, rewards: Rewards) -> None:
    """Replace each reward by how much better things went from there than the critic expected."""
    advantage = splat(0.0)
    for step in range(STRETCH - 1, -1, -1):
        outlook = fma(advantage, rewards.trace, load(estimates[step + 1], slot))
        advantage = fma(outlook, rewards.discount, load(notes[step], _REWARD)) - load(estimates[step], slot)
        store(notes[step], _REWARD, advantage)


@rule
def _teach_player(
    players: Lineup,
    player: int,
    thoughts: np.ndarray,
    notes: np.ndarray,
    slopes: np.ndarray,
    sums: np.ndarray,
) -> None:
    plan = players.plans[player]
    for step in range(STRETCH):
        for button in range(3):
            slot, sign = plan.slot[button], plan.sign[button]
            slope = load(notes[step], button) * load(notes[step], _REWARD)
            store(slopes, slot, fma(slope, sign, load(slopes, slot)))
        backpropagate(
            thoughts[step], slopes, FEATURE_ROWS, plan.node_count, players.nodes[player], players.edges[player], sums
        )


@rule
def _teach_critic(
    critic: Lineup, estimates: np.ndarray, notes: np.ndarray, first: int, slopes: np.ndarray, sums: np.ndarray
) -> None:
    plan = critic.plans[0]
    for step in range(first, STRETCH, _CRITIC_EVERY):
        store(slopes, plan.slot[0], load(notes[step], _REWARD))
        backpropagate(estimates[step], slopes, FEATURE_ROWS, plan.node_count, critic.nodes[0], critic.edges[0], sums)

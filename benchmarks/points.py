"""How agents, and a look-ahead search, win their points from the baseline: python benchmarks/points.py AGENT ...

A squeeze is a ball that lands on the far side one step after it was on the near side, below the top of the net.
"""

import sys

import numpy as np
from timing import header, row

from slimeneat.agents.loading import load_player
from slimeneat.compute.lanes import from_blocks
from slimeneat.game.blocks import BALL, LEFT_SIDE, RIGHT_SIDE
from slimeneat.game.courts import Courts
from slimeneat.game.pilots import Pilot
from slimeneat.game.players import DISCRETE_BUTTONS
from slimeneat.game.rules import LIVES, MAX_STEPS

GAMES, SEARCH_GAMES, PLANS, HORIZON, STRIDE = 512, 6, 512, 100, 10


def started(count, first_game=0):
    courts = Courts(count)
    courts.number[:] = first_game + np.arange(count)
    courts.restart(np.ones(count, np.bool_))
    return courts, Pilot(load_player("baseline"), LEFT_SIDE, count)


def step(courts, baseline):
    """The ball before the step, and the points won and lost in it."""
    before = from_blocks(courts.blocks[:, BALL : BALL + 2], courts.count).copy()
    baseline.press(courts)
    return before, courts.report(step=True)[1][0]


def agent_points(spec):
    (courts, baseline), pilot = started(GAMES), Pilot(load_player(spec), RIGHT_SIDE, GAMES)
    for _ in range(MAX_STEPS):
        pilot.press(courts)
        yield step(courts, baseline)


def search_points(game):
    """Try random plans against the real baseline, and follow the start of the best. It cheats by seeing the future."""
    rng, (real, baseline), (dreams, dreamt) = np.random.default_rng(game), started(1, game), started(PLANS)
    best = np.zeros(HORIZON, int)
    while real.tally(0)[2] < MAX_STEPS and real.tally(0)[:2].max() < LIVES:
        dreams.blocks[:], dreamt.brain[0][:] = real.blocks[..., :1], baseline.brain[0][..., :1]
        plans, worth = rng.integers(6, size=(HORIZON // 5, PLANS)).repeat(5, axis=0), np.zeros(PLANS)
        plans[:-STRIDE, 0] = best[STRIDE:]
        for moment, actions in enumerate(plans):
            dreams.press(RIGHT_SIDE, DISCRETE_BUTTONS[actions])
            worth += step(dreams, dreamt)[1] * 0.99**moment
        best = plans[:, worth.argmax()]
        for action in best[:STRIDE]:
            real.press(RIGHT_SIDE, DISCRETE_BUTTONS[action])
            yield step(real, baseline)


def summarise(name, games, steps):
    balls, rewards = (np.concatenate(part) for part in zip(*steps, strict=True))
    x = balls[rewards > 0, 0]
    kinds = x > 0, (x <= 0) & (x > -6), (x <= -6) & (x > -16), x <= -16
    row(name, f"{len(x) / games:.2f}", f"{(rewards < 0).sum() / games:.2f}", *(f"{kind.mean():.0%}" for kind in kinds))


header("Player", "Won", "Lost", "Squeezed", "Near the net", "Mid-court", "Deep")
for spec in sys.argv[1:]:
    summarise(spec, GAMES, agent_points(spec))
summarise("look-ahead search", SEARCH_GAMES, (part for game in range(SEARCH_GAMES) for part in search_points(game)))

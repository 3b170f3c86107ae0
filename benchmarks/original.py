"""Score an agent in PyPI's slimevolleygym itself: python benchmarks/original.py [AGENT] [GAMES]

It also counts the agent's points in which the ball last crossed x = 0 at or below the top of the net.
"""

import importlib
import sys

import numpy as np

import slimeneat

for name in ("", ".spaces", ".utils", ".envs", ".envs.registration"):  # the original imports the old Gym
    sys.modules[f"gym{name}"] = importlib.import_module(f"gymnasium{name}")
slimevolley = importlib.import_module("slimevolleygym.slimevolley")


def scores(agent, games):
    """Each game's score, points won, and points won through the net."""
    env = slimevolley.SlimeVolleyEnv()
    env.seed(0)
    for _ in range(games):
        state, over, went_through = env.reset(), False, False
        score = won = won_through = 0
        agent.reset()
        while not over:
            ball = env.game.ball  # a new serve is a new object, so this one shows where a point ended
            x, y = ball.x, ball.y
            state, reward, over, _ = env.step(agent.act(state))
            if x * ball.x < 0:
                went_through = y + (ball.y - y) * x / (x - ball.x) <= 4
            if reward:
                score += reward
                won += reward > 0
                won_through += reward > 0 and went_through
                went_through = False
        yield score, won, won_through


if __name__ == "__main__":
    name, games = [*sys.argv[1:], None, None][:2]
    results, won, through = np.transpose(list(scores(slimeneat.load_agent(name or "champion"), int(games or 1000))))
    spread = results.std(ddof=1)
    print(f"{results.mean():+.3f} ± {1.96 * spread / len(results) ** 0.5:.3f} (95% interval, std {spread:.3f})")
    print(f"{through.sum():,} of its {won.sum():,} points were won through the net")

"""Score an agent in PyPI's slimevolleygym itself: python benchmarks/original.py [AGENT] [GAMES]"""

import importlib
import sys

import numpy as np

import slimeneat

for name in ("", ".spaces", ".utils", ".envs", ".envs.registration"):  # the original imports the old Gym
    sys.modules[f"gym{name}"] = importlib.import_module(f"gymnasium{name}")
slimevolley = importlib.import_module("slimevolleygym.slimevolley")


def scores(agent, games):
    env = slimevolley.SlimeVolleyEnv()
    env.seed(0)
    for _ in range(games):
        state, score, over = env.reset(), 0, False
        agent.reset()
        while not over:
            state, reward, over, _ = env.step(agent.act(state))
            score += reward
        yield score


if __name__ == "__main__":
    name, games = [*sys.argv[1:], None, None][:2]
    results = np.array(list(scores(slimeneat.load_agent(name or "champion"), int(games or 1000))))
    spread = results.std(ddof=1)
    print(f"{results.mean():+.3f} ± {1.96 * spread / len(results) ** 0.5:.3f} (95% interval, std {spread:.3f})")

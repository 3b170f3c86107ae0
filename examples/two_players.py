"""One policy on both sides of the PettingZoo env: python examples/two_players.py"""

import slimeneat

env = slimeneat.parallel_env()
players = {name: slimeneat.load_agent("baseline") for name in env.possible_agents}
observations, infos = env.reset(seed=0)
while env.agents:
    actions = {name: players[name].act(observations[name]) for name in env.agents}
    observations, rewards, terminations, truncations, infos = env.step(actions)
print({name: info["lives"] for name, info in infos.items()})

"""Beat the baseline with Stable-Baselines3's PPO: python examples/ppo.py [STEPS]"""

import sys

from stable_baselines3 import PPO

import slimeneat

steps = int(sys.argv[1]) if len(sys.argv) > 1 else 6_000_000
env = slimeneat.sb3_vec_env(128, observation="relative")
model = PPO(
    "MlpPolicy",
    env,
    n_steps=128,
    batch_size=2048,
    n_epochs=4,
    learning_rate=lambda left: 2e-3 * left,
    seed=0,
    device="cpu",
).learn(steps)

slimeneat.save_mlp([model.policy.mlp_extractor.policy_net, model.policy.action_net], "ppo.json", observation="relative")
print(slimeneat.evaluate("ppo.json"))  # or: slimeneat eval ppo.json

"""PPO against its own earlier selves: python examples/ppo_self_play.py [ROUNDS [STEPS_PER_ROUND]]"""

import sys

from stable_baselines3 import PPO

import slimeneat

rounds = int(sys.argv[1]) if len(sys.argv) > 1 else 20
steps = int(sys.argv[2]) if len(sys.argv) > 2 else 400_000
env = slimeneat.sb3_vec_env(128, observation="relative", opponent="random")
model = PPO("MlpPolicy", env, n_steps=128, batch_size=2048, n_epochs=4, learning_rate=1e-3, seed=0, device="cpu")
actor = [model.policy.mlp_extractor.policy_net, model.policy.action_net]

for number in range(rounds):
    model.learn(steps, reset_num_timesteps=False)
    slimeneat.save_mlp(actor, "self_play.json", observation="relative")
    env.env_method("set_opponent", "self_play.json")  # games in progress keep their opponent
    print(f"round {number + 1}, against the unseen baseline: {slimeneat.evaluate('self_play.json')}")

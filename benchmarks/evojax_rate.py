"""EvoJAX's slime-volleyball steps per second at its best batch size. Prints one JSON line.

    python benchmarks/evojax_rate.py 10 10        # hidden layer sizes; none for a linear policy
    python benchmarks/evojax_rate.py step 4096    # the env alone, one call per step

The other benchmarks run this in a process of its own, since JAX keeps its threads and GPU memory.
"""

import json
import sys
import time
from itertools import pairwise

import jax
import jax.numpy as jnp
from evojax.task.slimevolley import SlimeVolley

STEPS = 200
TASK = SlimeVolley(test=False)  # never ends a game early, so every step counts
ON_GPU = jax.default_backend() == "gpu"
BATCHES = (2**14, 2**16, 2**18, 2**20, 2**22) if ON_GPU else (256, 1024, 4096, 16384, 65536)


@jax.jit
def rollout(state, layers):
    """One compiled loop, with one network shared by all games: EvoJAX's fastest case."""

    def step(carry, _):
        state, total = carry
        action = state.obs
        for weight, bias in layers:
            action = jnp.tanh(action @ weight + bias)
        state, reward, _ = TASK.step(state, action)
        return (state, total + reward), None

    return jax.lax.scan(step, (state, jnp.zeros(len(state.obs))), length=STEPS)[0][1]


def env_steps(state, _):
    """The env alone, called once per step as a vector env is."""
    action = jnp.ones((len(state.obs), 3))
    for _ in range(STEPS):
        state, reward, _ = TASK.step(state, action)
        reward.block_until_ready()
    return reward


def rate(run, batch, layers):
    state = TASK.reset(jax.random.split(jax.random.PRNGKey(0), batch))
    seconds = []
    for _ in range(4):
        start = time.perf_counter()
        run(state, layers).block_until_ready()
        seconds.append(time.perf_counter() - start)
    return batch * STEPS / min(seconds[1:])


def main(arguments):
    if arguments[:1] == ["step"]:
        rates = {int(arguments[1]): rate(env_steps, int(arguments[1]), None)}
    else:
        shapes = pairwise([12, *map(int, arguments), 3])
        layers = [(jax.random.normal(jax.random.PRNGKey(1), shape), jnp.zeros(shape[1])) for shape in shapes]
        rates = {batch: rate(rollout, batch, layers) for batch in BATCHES}
    best = max(rates, key=rates.get)
    print(json.dumps({"steps_per_second": rates[best], "batch": best, "device": jax.devices()[0].device_kind}))


if __name__ == "__main__":
    main(sys.argv[1:])

"""What a local Ray adds to a generation: python benchmarks/ray_cost.py"""

import pickle

import numpy as np
from timing import best_seconds, header, row

from slimeneat.compute.cluster import connect
from slimeneat.compute.device import Backend
from slimeneat.training import tasks
from slimeneat.training.custom.config import function_config
from slimeneat.training.custom.functions import Fitness, FunctionState
from slimeneat.training.custom.state import first_fields


def function_state(size, calls):
    def fitness(network):
        return sum(network.activate([0.0, 1.0])[0] for _ in range(calls))

    config = function_config(None, size, None, inputs=2, outputs=1)
    return FunctionState(**first_fields(config, 2, 1), fitness=Fitness(fitness, False))


def game_state(env, *assignments):
    return tasks.initial(tasks.configure(env, "cpu", assignments=assignments))


states = {
    "function of 1 call, 150 genomes": function_state(150, 1),
    "function of 100 calls, 150 genomes": function_state(150, 100),
    "function of 1,000 calls, 150 genomes": function_state(150, 1000),
    "volleyball, default": game_state(None),
    "volleyball, 1,000 genomes": game_state(None, "population.size=1000"),
    "Pendulum-v1, 150 genomes": game_state("Pendulum-v1"),
}
with connect("local") as cluster:
    header("Job", "One core", "No Ray", f"Ray on {cluster.cores} cores", "Breeding, not shared", "Genomes sent")
    for name, state in states.items():
        backends = Backend(threads=1), Backend(), Backend(cluster=cluster)
        seconds = [best_seconds(lambda: state.play(backend), 5) for backend in backends]  # noqa: B023
        candidates = state.generation.candidates(state.config)
        fitness = np.random.default_rng(0).random(len(candidates))
        seconds.append(best_seconds(lambda: state.generation.breed(fitness, state.config)))  # noqa: B023
        row(
            name,
            *(f"{1000 * value:.1f} ms" for value in seconds),
            f"{len(pickle.dumps(candidates.genes)) / 1e3:,.0f} kB",
        )
    header("Empty calls at once", "Time", "Per call")
    for count in (2, 100, 1600):
        seconds = best_seconds(lambda: cluster.map(int, [()] * count))  # noqa: B023
        row(count, f"{1000 * seconds:.1f} ms", f"{1000 * seconds / count:.2f} ms")

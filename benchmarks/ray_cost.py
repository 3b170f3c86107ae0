"""What a local Ray adds to a generation: python benchmarks/ray_cost.py"""

import pickle
from functools import partial

import numpy as np
from timing import best_seconds, header, row

from slimeneat.backends.cpu import CpuBackend
from slimeneat.backends.ray import RayBackend, connect
from slimeneat.training.config import configure, read_preset
from slimeneat.training.tasks.function import GENERAL_PRESET, FunctionConfig, FunctionTask
from slimeneat.training.train import game_task
from slimeneat.training.trainer import Trainer


def function_task(calls):
    def fitness(network):
        return sum(network.activate([0.0, 1.0])[0] for _ in range(calls))

    config = configure(FunctionConfig, read_preset(GENERAL_PRESET), {"inputs": 2, "outputs": 1})
    return FunctionTask(config, CpuBackend(), fitness)


tasks = {
    "function of 1 call, 150 genomes": function_task(1),
    "function of 100 calls, 150 genomes": function_task(100),
    "function of 1,000 calls, 150 genomes": function_task(1000),
    "volleyball, default": game_task({}, None),
    "volleyball, 1,000 genomes": game_task({"settings": {"population.size": 1000}}, None),
    "Pendulum-v1, 150 genomes": game_task({"env": "Pendulum-v1"}, None),
}
with connect("local"):
    cluster = RayBackend()
    header("Job", "One core", "No Ray", f"Ray on {cluster.cores} cores", "Breeding, not shared", "Genomes sent")
    for name, task in tasks.items():
        trainer, seconds = Trainer(task), []
        candidates, generation = trainer.ask(), trainer.state.generation
        for task.backend in CpuBackend(threads=1), CpuBackend(), cluster:
            seconds.append(best_seconds(partial(task.fitness, candidates), 5))
        fitness = np.random.default_rng(0).random(len(generation.genomes))
        seconds.append(best_seconds(partial(generation.breed, fitness, task.config)))
        row(
            name,
            *(f"{1000 * value:.1f} ms" for value in seconds),
            f"{len(pickle.dumps(candidates.genes)) / 1e3:,.0f} kB",
        )
    header("Empty calls at once", "Time", "Per call")
    for count in (2, 100, 1600):
        seconds = best_seconds(lambda count=count: list(cluster.map(int, [()] * count)))
        row(count, f"{1000 * seconds:.1f} ms", f"{1000 * seconds / count:.2f} ms")

"""Truth tables, parity above all, fitted by an evolved graph of tanh units and a ridge readout."""

from dataclasses import asdict, dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from slimeneat.compute.device import CPU, Backend
from slimeneat.errors import InputError
from slimeneat.networks.files import document_from_genome
from slimeneat.networks.genomes import Genomes
from slimeneat.training.evolution.founders import skeleton
from slimeneat.training.runs import create_run
from slimeneat.training.supervised.encoding import Column, Encoding, Target
from slimeneat.training.supervised.predictor import Predictor
from slimeneat.training.supervised.recipes import SETTLE, WITH_MEMORY, ridge_recipe
from slimeneat.training.supervised.responses import predictions
from slimeneat.training.supervised.ridge import Ridge
from slimeneat.training.supervised.rows import Rows, class_targets
from slimeneat.training.supervised.search import Step, search
from slimeneat.training.supervised.trials import Candidate, Trial

MAX_BITS, MAX_SEQUENCE_BITS = 16, 12
PENALTY, SIZE_PENALTY = 1e-7, 0.15
LONG_SEQUENCES, LONG_LENGTH = 1000, 1000


@dataclass(frozen=True)
class Task:
    bits: int
    table: str = "parity"  # or "inverted": parity with random inputs flipped; or "random": a coin flip per row
    holdout: float = 0.0  # share of rows kept from both fitting and selection
    sequence: bool = False  # one bit per step, with the parity so far wanted after each

    def __post_init__(self) -> None:
        if not 2 <= self.bits <= (MAX_SEQUENCE_BITS if self.sequence else MAX_BITS):
            raise InputError(f"bits should be from 2 to {MAX_BITS}, or to {MAX_SEQUENCE_BITS} for a sequence")
        if not 0 <= self.holdout <= 0.9:
            raise InputError("the held-out share should be from 0 to 0.9")
        if self.sequence and (self.holdout or self.table != "parity"):
            raise InputError("a sequence is plain parity, and is tested on longer sequences rather than held-out rows")

    def rows(self, seed: int) -> tuple[Rows, Rows | None]:
        """The rows to fit, and those to test on."""
        rng, bits = np.random.default_rng(seed), np.arange(2**self.bits)[:, None] >> np.arange(self.bits) & 1
        if self.sequence:
            return _sequences(bits), _sequences(rng.integers(2, size=(LONG_SEQUENCES, LONG_LENGTH)))
        flipped = bits ^ rng.integers(2, size=self.bits) if self.table == "inverted" else bits
        labels = rng.integers(2, size=len(bits)) if self.table == "random" else bits.sum(axis=1) % 2
        whole = Rows(2.0 * flipped[None] - 1, class_targets(labels, 2), classify=True)
        if not self.holdout:
            return whole, None
        held, kept = np.split(
            rng.permutation(len(whole)), [min(max(1, round(self.holdout * len(whole))), len(whole) - 1)]
        )
        return whole.take(kept), whole.take(held)

    @property
    def settle(self) -> int:
        return 1 if self.sequence else SETTLE

    def document(self, network: Genomes) -> dict[str, Any]:
        if self.sequence:
            return document_from_genome(network) | {
                "about": {"use": "feed −1 or +1 per step; above 0 means odd so far"}
            }
        columns = [Column(name=f"x{bit}", centre=0.5, scale=0.5) for bit in range(self.bits)]
        target = Target(name="odd" if self.table == "parity" else "label", classes=[0, 1])
        return Predictor(network, Encoding(columns=columns, target=target, settle=SETTLE)).document()


def _sequences(bits: np.ndarray) -> Rows:
    return Rows(2.0 * bits.T[..., None] - 1, class_targets(bits.cumsum(axis=1).T % 2, 2), classify=True)


def table_fitness(rows: Rows, outputs: np.ndarray) -> np.ndarray:
    """The log keeps progress visible as the error shrinks, when only a few rows are still wrong."""
    return -np.log(rows.error(outputs) + 1e-3) - np.log(rows.wrong(outputs) + 0.02)


def solve(task: Task, trial: Trial, shrink: bool = False, backend: Backend = CPU) -> dict[str, Any]:
    """Search until every fitted row is right or, with `shrink`, go on to the limit in search of fewer units."""
    rows, test = task.rows(trial.seed)
    inputs = rows.inputs.shape[2]
    method = Ridge(rows, task.settle, PENALTY, backend)
    settings = ridge_recipe(SIZE_PENALTY / (inputs + 1), **(WITH_MEMORY if task.sequence else {}))

    unsolved = True

    def nominate(step: Step, champion: Candidate | None) -> Candidate | None:
        nonlocal unsolved
        unsolved = not champion or champion.rank[0] > 0
        wrong, hidden = rows.wrong(step.predictions), step.generation.genomes.hidden_counts()
        best = np.lexsort((-step.fitness, hidden, wrong))[0]
        if champion and (wrong[best], hidden[best], -step.fitness[best]) >= champion.rank:
            return None
        network = method.network(step.generation.genomes.take([best]))
        as_saved = float(rows.wrong(predictions(network, rows, task.settle)))
        return Candidate((as_saved, hidden[best], -step.fitness[best]), network)

    template = skeleton(inputs, 0, settings.network)
    steps = search(method, partial(table_fitness, rows), template, settings, trial.seed, lambda: unsolved)
    config = {"task": {"kind": "parity", **asdict(task)}, **settings.model_dump(exclude_none=True)}
    champion, last = trial.run(steps, nominate, task.document, config, lambda best: not (shrink or best.rank[0]))
    result = {
        "bits": task.bits,
        "solved": not champion.rank[0],
        "accuracy": 1 - champion.rank[0],
        "hidden": int(champion.rank[1]),
        "generations": last.generation,
        "evaluations": last.evaluations,
        "seconds": last.seconds,
    }
    if test:
        result["test_accuracy"] = 1 - float(test.wrong(predictions(champion.network, test, task.settle)))
    trial.conclude(result)
    return result


def solve_sweep(task: Task, trial: Trial, shrink: bool = False, backend: Backend = CPU) -> list[dict[str, Any]]:
    """Every size from 2 bits up to the task's, each in a subfolder named for its size."""
    results = []
    if trial.folder:
        create_run(trial.folder, lambda _: None)
    for bits in range(2, task.bits + 1):
        folder = trial.folder and trial.folder / str(bits)
        results.append(solve(replace(task, bits=bits), replace(trial, folder=folder), shrink, backend))
        trial.conclude({"sweep": results})
    return results

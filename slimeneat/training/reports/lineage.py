"""Which founders survive, what their lines gained, and what selection favours over mutation alone."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from slimeneat.networks.files import genome_from_document
from slimeneat.networks.genomes import Genomes, is_delayed, source_of, target_of
from slimeneat.training.census import Census, take_census
from slimeneat.training.evolution.founders import skeleton
from slimeneat.training.evolution.generation import Generation
from slimeneat.training.evolution.settings import Evolution, WeightStepSettings
from slimeneat.training.reports import charts
from slimeneat.training.reports.markup import heading, paragraph, table
from slimeneat.training.reports.records import Run

_HORIZON, _CONTROL_SIZE = 100, 128
_LINES_SHOWN, _GAINS_SHOWN, _EDGES_PER_GAIN, _EDGES_COMPARED = 6, 12, 6, 12


class _Names:
    """Inputs and outputs by name, other nodes by id."""

    def __init__(self, run: Run) -> None:
        network, census = run.diagram(max(run.stages)), run.censuses[0]
        outputs = [network.labels[node] for node in network.outputs][: census.outputs]
        self._named = [*network.labels[: census.inputs], *outputs]
        self._shift = len(network.outputs) - census.outputs  # a solved readout takes ids from the saved graph's nodes

    def edge(self, innovation: int, first_new_node: float = np.inf) -> str:
        source, target = (
            self._named[node]
            if node < len(self._named)
            else str(node + self._shift)
            if node < first_new_node
            else "a new node"
            for node in (source_of(innovation), target_of(innovation))
        )
        return f"{source} → {target}" + " (delayed)" * is_delayed(innovation)


def lineage(run: Run) -> Iterator[str]:
    last, names = run.censuses[-1], _Names(run)
    survivors = f"{last.founders_alive} of {last.size} founders had descendants in generation {last.generation}."
    yield heading("Founders", f"A genome belongs to the line of its fitter parent. {survivors}")
    generations = [census.generation for census in run.censuses]
    yield charts.shares(generations, [census.founders for census in run.censuses], last.size, "F", log=True)
    yield heading("What each line gained", "An edge is gained when most of the line's members first have it.")
    yield table(("Founder", "Descendants", "Generation", "Edges gained"), _gains(run.censuses, names))
    yield from _selection(run, names)


def _gains(censuses: list[Census], names: _Names) -> Iterator[tuple[object, ...]]:
    last_seen = {founder: census for census in censuses for founder in census.lines}
    longest = sorted(last_seen, key=lambda f: (-last_seen[f].generation, -last_seen[f].founders[f]))[:_LINES_SHOWN]
    for founder in longest:
        seen, gains, end = set(censuses[0].edges), defaultdict(list), last_seen[founder]
        for census in censuses:
            for edge in sorted(set(census.lines.get(founder, ())) - seen):
                gains[census.generation].append(names.edge(edge))
                seen.add(edge)
        fate = f"{end.founders[founder]} in generation {end.generation}"
        rows = [(str(number), _some(edges)) for number, edges in gains.items()] or [("", "none")]
        if len(rows) > _GAINS_SHOWN:
            later = sum(map(len, list(gains.values())[_GAINS_SHOWN:]))
            rows[_GAINS_SHOWN:] = [(f"{rows[_GAINS_SHOWN][0]} to {rows[-1][0]}", f"{later} more")]
        for index, row in enumerate(rows):
            yield (*(("", "") if index else (f"F{founder}", fate)), *row)


def _some(edges: list[str]) -> str:
    rest = len(edges) - _EDGES_PER_GAIN
    return ", ".join(edges[:_EDGES_PER_GAIN]) + (f" and {rest} more" if rest > 0 else "")


def _selection(run: Run, names: _Names) -> Iterator[str]:
    real, first = [census for census in run.censuses if census.generation <= _HORIZON][-1], run.censuses[0]
    if run.config.get("init"):
        template = genome_from_document(run.stages[min(run.stages)], run.folder)
    else:
        template = skeleton(first.inputs, first.outputs, run.settings.network)
    control = mutation_alone(template, run.settings, real.generation)
    first_new_node = target_of(template.genes["innovation"]).max() + 1

    def per_genome(census: Census) -> Counter[str]:
        kinds: Counter[str] = Counter()
        for edge, carriers in census.edges.items():
            kinds[names.edge(edge, first_new_node)] += carriers
        return kinds

    ours, theirs = per_genome(real), per_genome(control)
    means = {kind: (ours[kind] / real.size, theirs[kind] / control.size) for kind in ours | theirs}
    widest = sorted(means, key=lambda kind: -abs(means[kind][0] - means[kind][1]))[:_EDGES_COMPARED]
    yield heading(
        "What selection favours",
        f"Generation {real.generation}, beside the same settings run with random fitness. One run cannot tell "
        "selection from luck, so trust only the differences that recur over seeds.",
    )
    rows = (
        (kind, *(f"{mean:.2f}" for mean in means[kind]), f"{means[kind][0] - means[kind][1]:+.2f}") for kind in widest
    )
    yield table(("Edge", "Per genome", "With mutation alone", "Difference"), rows)
    degrees = (np.divide(census.in_degrees, sum(census.in_degrees)).tolist() for census in (real, control))
    yield paragraph("How many edges come into a node:")
    yield charts.paired_bars(next(degrees), next(degrees), "in-degree", "share of nodes")


def mutation_alone(template: Genomes, settings: Evolution, generation: int) -> Census:
    """Every genome may breed, which keeps drift small."""
    population = settings.population.model_copy(update={"survival": 1.0, "size_penalty": 0.0})
    settings = settings.model_copy(update={"population": population, "weight_step": WeightStepSettings()})
    size, rng = min(population.size, _CONTROL_SIZE), np.random.default_rng(0)
    current = Generation.first(template, 1.0, size, seed=0)
    for _ in range(generation - 1):
        current = current.breed(rng.random(size), settings).next
    return take_census(current)

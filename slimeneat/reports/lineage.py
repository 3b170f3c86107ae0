"""Which founders survive, what their lines gained, and what selection favours over mutation alone."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from slimeneat.evolution.generation import Generation, skeleton
from slimeneat.evolution.settings import Evolution
from slimeneat.networks.files import genome_from_document
from slimeneat.networks.genomes import Genomes, is_delayed, source_of, target_of
from slimeneat.reports import charts
from slimeneat.reports.charts import Part, heading, paragraph, table
from slimeneat.reports.records import Run
from slimeneat.training.run_log import Census, take_census

_HORIZON, _CONTROL_SIZE = 100, 128
_LINES_SHOWN, _GAINS_SHOWN, _EDGES_PER_GAIN, _EDGES_COMPARED = 6, 12, 6, 12


def _edge_namer(run: Run, first_new_node: float = np.inf) -> Callable[[int], str]:
    """Return a function that names an edge by its innovation number: inputs and outputs by name, other nodes by id."""
    network = run.diagram(max(run.stages))
    census = run.censuses[0]
    labels = [*network.labels[: census.inputs], *[network.labels[node] for node in network.outputs][: census.outputs]]
    shift = len(network.outputs) - census.outputs  # a solved readout takes ids from the saved graph's nodes

    def name(node: int) -> str:
        return labels[node] if node < len(labels) else str(node + shift) if node < first_new_node else "a new node"

    return lambda edge: f"{name(source_of(edge))} → {name(target_of(edge))}" + " (delayed)" * is_delayed(edge)


def lineage(run: Run) -> Iterator[Part]:
    last = run.censuses[-1]
    survivors = f"{last.founders_alive} of {last.size} founders had descendants in generation {last.generation}."
    yield heading("Founders", f"A genome belongs to the line of its fitter parent. {survivors}")
    generations = [census.generation for census in run.censuses]
    yield "founders", charts.shares(generations, [census.founders for census in run.censuses], last.size, "F", log=True)
    yield heading("What each line gained", "An edge is gained when most of the line's members first have it.")
    yield table(("Founder", "Descendants", "Generation", "Edges gained"), _gains(run.censuses, _edge_namer(run)))
    yield from _selection(run)


def _gains(censuses: list[Census], name: Callable[[int], str]) -> Iterator[tuple[object, ...]]:
    last_seen = {founder: census for census in censuses for founder in census.lines}
    longest = sorted(last_seen, key=lambda f: (-last_seen[f].generation, -last_seen[f].founders[f]))[:_LINES_SHOWN]
    for founder in longest:
        seen = set(censuses[0].edges)
        gains = defaultdict(list)
        for census in censuses:
            for edge in sorted(set(census.lines.get(founder, ())) - seen):
                gains[census.generation].append(name(edge))
                seen.add(edge)
        end = last_seen[founder]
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


def _selection(run: Run) -> Iterator[Part]:
    real = [census for census in run.censuses if census.generation <= _HORIZON][-1]
    if getattr(run.config, "init", None):
        template = genome_from_document(run.stages[min(run.stages)], run.folder)
    else:
        template = skeleton(real.inputs, real.outputs, run.config.network)
    control = mutation_alone(template, run.config, real.generation)
    name = _edge_namer(run, first_new_node=target_of(template.genes["innovation"]).max() + 1)

    def per_genome(census: Census) -> Counter[str]:
        kinds: Counter[str] = Counter()
        for edge, carriers in census.edges.items():
            kinds[name(edge)] += carriers
        return kinds

    ours, theirs = per_genome(real), per_genome(control)
    means = {kind: (ours[kind] / real.size, theirs[kind] / control.size) for kind in ours | theirs}
    widest = sorted(means.items(), key=lambda item: -abs(np.subtract(*item[1])))[:_EDGES_COMPARED]
    yield heading(
        "What selection favours",
        f"Generation {real.generation}, beside the same settings run with random fitness. One run cannot tell "
        "selection from luck, so trust only the differences that recur over seeds.",
    )
    rows = ((kind, f"{a:.2f}", f"{b:.2f}", f"{a - b:+.2f}") for kind, (a, b) in widest)
    yield table(("Edge", "Per genome", "With mutation alone", "Difference"), rows)
    degrees = (np.divide(census.in_degrees, sum(census.in_degrees)).tolist() for census in (real, control))
    yield paragraph("How many edges come into a node:")
    yield "in-degrees", charts.paired_bars(next(degrees), next(degrees), "in-degree", "share of nodes")


def mutation_alone(template: Genomes, settings: Evolution, generation: int) -> Census:
    """Breed with random fitness up to a generation. Every genome may be a parent, which keeps drift small."""
    settings = settings.model_copy(update={"population": settings.population.model_copy(update={"survival": 1.0})})
    size = min(settings.population.size, _CONTROL_SIZE)
    rng = np.random.default_rng(0)
    current = Generation.first(template, 1.0, size, seed=0)
    for _ in range(generation - 1):
        current, _leaders = current.breed(rng.random(size), settings)
    return take_census(current)

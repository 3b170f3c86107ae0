"""Every agent against every other."""

from collections.abc import Mapping
from itertools import permutations

from slimeneat.agents.agent import Agent, rules_for
from slimeneat.agents.evaluation import Evaluation, evaluate
from slimeneat.compute.device import CPU, Backend
from slimeneat.errors import InputError
from slimeneat.game.rules import Rules

MAX_AGENTS = 64


def round_robin(
    agents: Mapping[str, Agent], games: int = 1000, seed: int = 0, backend: Backend = CPU, rules: Rules | None = None
) -> dict[tuple[str, str], Evaluation]:
    """By (right, left). Each pair meets from both sides, since v0 is not symmetric."""
    if not 2 <= len(agents) <= MAX_AGENTS:
        raise InputError(f"a round robin takes from 2 to {MAX_AGENTS} different agents")
    rules = rules or rules_for(agents.values())
    return {(a, b): evaluate(agents[a], agents[b], games, seed, backend, rules) for a, b in permutations(agents, 2)}


def standings(results: Mapping[tuple[str, str], Evaluation]) -> list[list[str]]:
    """A table with a header, and the best mean first. A cell is the row's score, with its 95% interval."""
    names = list(dict.fromkeys(right for right, _ in results))
    means = {a: sum(results[a, b].mean for b in names if b != a) / (len(names) - 1) for a in names}
    names.sort(key=lambda name: -means[name])

    def cell(right: str, left: str) -> str:
        return "" if right == left else f"{results[right, left].mean:+.2f} ± {results[right, left].ci95:.2f}"

    corner = f"Right \\ left, under {results[names[0], names[1]].rules}"
    return [[corner, *names, "Mean"], *([a, *(cell(a, b) for b in names), f"{means[a]:+.2f}"] for a in names)]

"""Which sections a run's report has."""

import base64
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib

from slimeneat.errors import InputError
from slimeneat.files import read_document, write_text
from slimeneat.training.reports import charts
from slimeneat.training.reports.lineage import lineage
from slimeneat.training.reports.markup import STYLE, heading, page, paragraph, table
from slimeneat.training.reports.records import Run, result_of
from slimeneat.training.runs import CONFIG_FILE, PLOT_FILE, SAMPLE_FILE, TABLE_FILE
from slimeneat.training.supervised.predictor import predictor_from_document

REPORT_FILE = "report.html"


def write_report(folder: Path) -> Path:
    if (folder / CONFIG_FILE).exists():
        sections = _search(Run.read(folder))
    elif sizes := [path.parent for path in folder.glob(f"*/{CONFIG_FILE}") if "bits" in result_of(path.parent)]:
        sections = _sweep(sizes)
    elif (folder / PLOT_FILE).exists():
        sections = _study(folder)
    else:
        raise InputError(f"{folder} is not a run folder, or has nothing to report yet")
    with matplotlib.rc_context(STYLE):
        text = page(f"slimeneat: {folder.resolve().name}", sections)
    write_text(folder / REPORT_FILE, text)
    return folder / REPORT_FILE


def _search(run: Run) -> Iterator[str]:
    if not (run.censuses and run.stages and len(run.metrics.get("generation", ()))):
        yield paragraph("This run has not saved its first generation yet.")
        return
    yield table(("Run", ""), _summary(run))
    yield from _learning(run)
    generations, size = [census.generation for census in run.censuses], run.censuses[0].size
    yield heading("Species", "Each band is one species, from its birth to its end.")
    yield charts.shares(generations, [census.species for census in run.censuses], size, "S", log=False)
    yield heading("Network size", "Means over the population.")
    yield charts.curves(run.metrics, {"hidden nodes": ["hidden"], "enabled edges": ["edges"]})
    yield heading(
        "The champion's graph",
        "Orange edges are positive and blue ones negative; stronger ones are heavier. Dashed ones read the previous "
        "step. Nodes that cannot reach an output are left out.",
    )
    for number in run.stages:
        network = run.diagram(number)
        hidden = len(network.labels) - network.inputs - len(network.outputs)
        yield charts.graph(network, f"generation {number}: {hidden} hidden, {len(network.weight)} edges")
    if (run.folder / SAMPLE_FILE).exists():
        models = {number: predictor_from_document(document, run.folder) for number, document in run.stages.items()}
        yield heading("Decision boundaries", "The same champions' predictions, under some of the training rows.")
        yield charts.boundaries(models, read_document(run.folder / SAMPLE_FILE, json.loads, "a sample"))
    yield from lineage(run)


def _summary(run: Run) -> Iterator[tuple[str, object]]:
    facts = run.config.get("task") or {
        key: run.config[key] for key in ("opponent", "rules", "env", "goal") if key in run.config
    }
    facts = {**facts, "seed": run.config.get("seed"), "generations": int(run.metrics["generation"][-1])}
    for key, value in (facts | {"seconds": float(run.metrics["seconds"][-1])} | result_of(run.folder)).items():
        yield key.replace("_", " "), _plain(value)


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_plain(part)}" for key, part in value.items())
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _learning(run: Run) -> Iterator[str]:
    if "inputs" in run.config:
        yield heading("Learning", "The champion is the network with the highest fitness so far.")
        apart = {"champion's fitness": ["champion_score"]}
    elif "fresh_score" in run.metrics:
        title = "score on fresh games"
        if run.config.get("fitness", {}).get("goal") == "survival":
            title = "share of fresh games with no drop"
        elif run.config.get("league", {}).get("fixed") == 0:
            title = "score against the previous champion"
        note = "Fitness comes from the training games. The fresh score is the fittest genome's on games that played no "
        yield heading("Learning", note + "part in choosing it; the champion's is slightly flattered by being chosen.")
        apart = {title: ["fresh_score", "champion_score"]}
    else:
        validated = run.config["task"]["kind"] == "fit"
        yield heading("Learning", "Fitness comes from the training rows.")
        apart = {"champion's error on validation rows" if validated else "share of rows wrong": ["champion_error"]}
    yield charts.curves(run.metrics, {"training fitness": ["best_fitness", "mean_fitness"], **apart})


def _sweep(folders: list[Path]) -> Iterator[str]:
    folders = sorted(folders, key=lambda folder: result_of(folder)["bits"])
    results = list(map(result_of, folders))
    yield heading("The sweep", "Fitting a whole table is construction, not generalisation. Grey bars were not solved.")
    yield charts.sweep(results)
    yield table([key.replace("_", " ") for key in results[0]], ([*map(_plain, result.values())] for result in results))
    yield heading(f"The largest size: {results[-1]['bits']} bits")
    yield from _search(Run.read(folders[-1]))


def _study(folder: Path) -> Iterator[str]:
    yield heading("The study", "Brackets hold 95% intervals over seeds. The manual explains the columns.")
    for block in (folder / TABLE_FILE).read_text("utf-8").split("\n\n"):
        lines = [[cell.strip() for cell in line.split("|")[1:-1]] for line in block.splitlines()]
        yield table(lines[0] if lines else [], lines[2:])
    picture = base64.b64encode((folder / PLOT_FILE).read_bytes()).decode()
    yield f'<img alt="The study\'s plots" src="data:image/png;base64,{picture}">'

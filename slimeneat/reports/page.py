"""Which sections a run's report has."""

import base64
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import matplotlib

from slimeneat.evolution.settings import Evolution
from slimeneat.files import read_document, write_text
from slimeneat.reports import charts
from slimeneat.reports.charts import STYLE, heading, page, paragraph, table
from slimeneat.reports.lineage import lineage
from slimeneat.reports.records import Run, read_settings, result_of
from slimeneat.training.config import LIMITS
from slimeneat.training.runs import PLOT_FILE, SAMPLE_FILE, TABLE_FILE
from slimeneat.training.tables.model import predictor_from_document

REPORT_FILE = "report.html"


def write_report(folder: Path) -> Path:
    """Write the folder's report, and return its path."""
    kind = str(read_settings(folder)["kind"])
    sections = {"sweep": _sweep, "compare": _study, "self-rate": _study}.get(kind, _run)(folder)
    with matplotlib.rc_context(STYLE):
        text = page(f"slimeneat: {folder.resolve().name}", sections)
    write_text(folder / REPORT_FILE, text)
    return folder / REPORT_FILE


def _run(folder: Path) -> Iterator[str]:
    run = Run.read(folder)
    if not (run.censuses and run.stages and len(run.metrics.get("generation", ()))):
        yield paragraph("This run has not saved its first generation yet.")
        return
    yield table(("Run", ""), _summary(run))
    yield from _learning(run)
    generations = [census.generation for census in run.censuses]
    yield heading("Species", "Each band is one species, from its birth to its end.")
    yield charts.shares(generations, [census.species for census in run.censuses], run.censuses[0].size, "S", log=False)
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
    """List the task's own settings, apart from its sections of tuning, and then how the run went."""
    settings = run.config.model_dump(exclude={*Evolution.model_fields, *LIMITS}, exclude_none=True)
    facts = {key: value for key, value in settings.items() if key == "env" or not isinstance(value, dict | tuple)}
    facts |= {"generations": int(run.metrics["generation"][-1]), "seconds": float(run.metrics["seconds"][-1])}
    for key, value in (facts | result_of(run.folder)).items():
        yield key.replace("_", " "), _plain(value)


def _plain(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_plain(part)}" for key, part in value.items())
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _learning(run: Run) -> Iterator[str]:
    yield heading(
        "Learning",
        "Fitness comes from the training cases. A fresh score is the fittest genome's on cases that played no part in "
        "its fitness; the champion's score is slightly flattered by being chosen.",
    )
    scores = [name for name in run.metrics if name.startswith(("fresh", "champion"))]
    panels = {"training fitness": ["best_fitness", "mean_fitness"], run.config.score_name: scores}
    yield charts.curves(run.metrics, panels)


def _sweep(folder: Path) -> Iterator[str]:
    if not (results := result_of(folder).get("sweep")):
        yield paragraph("This sweep has not finished its first size yet.")
        return
    yield heading("The sweep", "Fitting a whole table is construction, not generalisation. Grey bars were not solved.")
    yield charts.sweep(results)
    yield table([key.replace("_", " ") for key in results[0]], ([*map(_plain, result.values())] for result in results))
    yield heading(f"The largest size: {results[-1]['bits']} bits")
    yield from _run(folder / str(results[-1]["bits"]))


def _study(folder: Path) -> Iterator[str]:
    if not (folder / PLOT_FILE).exists():
        yield paragraph("This study has no results yet.")
        return
    yield heading("The study", "Brackets hold 95% intervals over seeds. The manual explains the columns.")
    for block in (folder / TABLE_FILE).read_text("utf-8").split("\n\n"):
        lines = [[cell.strip() for cell in line.split("|")[1:-1]] for line in block.splitlines()]
        yield table(lines[0] if lines else [], lines[2:])
    picture = base64.b64encode((folder / PLOT_FILE).read_bytes()).decode()
    yield f'<img alt="The study\'s plots" src="data:image/png;base64,{picture}">'

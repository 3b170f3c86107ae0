"""Writing an export, whose kind follows from its name."""

from pathlib import Path

from slimeneat.errors import InputError
from slimeneat.export.program import agent_program, network_program
from slimeneat.export.python import python_source
from slimeneat.files import check_destination, replacing, write_text
from slimeneat.networks.diagram import diagram
from slimeneat.networks.genomes import Genomes
from slimeneat.sims.policy import Policy
from slimeneat.training.tables.model import Predictor

_PICTURES = (".png", ".svg")


def export(subject: Policy | Genomes | Predictor, path: Path) -> None:
    """Write an agent, a bare network or a model of a table to a new file."""
    check_destination(path, (".py", ".onnx", *_PICTURES))
    suffix = path.suffix.lower()
    if suffix in _PICTURES:
        _draw(subject, path)
        return
    if isinstance(subject, Predictor):
        raise InputError("a model of a table exports only as a picture; slimeneat.load_model and predict run it")
    program = agent_program(subject) if isinstance(subject, Policy) else network_program(subject)
    if suffix == ".py":
        write_text(path, python_source(program))
    else:
        from slimeneat.export.onnx import onnx_bytes

        with replacing(path) as partial:
            partial.write_bytes(onnx_bytes(program))


def _draw(subject: Policy | Genomes | Predictor, path: Path) -> None:
    import matplotlib

    from slimeneat.reports import charts

    network = diagram(subject, [], []) if isinstance(subject, Genomes) else subject.diagram()
    with matplotlib.rc_context(charts.STYLE):
        charts.save(charts.graph(network), path)

"""`slimeneat parity --sweep`: a run for each size of table, in a subfolder named for it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Literal

from slimeneat.backends.base import Backend
from slimeneat.studies.study import open_study
from slimeneat.training.config import LIMITS, layered
from slimeneat.training.runs import CHECKPOINT_FILE, write_result
from slimeneat.training.tasks.parity import ParityConfig, solve


class SweepConfig(ParityConfig):
    kind: Literal["sweep"] = "sweep"  # type: ignore[assignment]


def sweep(
    settings: Mapping[str, Any], backend: Backend, folder: Path, resume: bool, observe: Callable[[Any], object]
) -> list[dict[str, Any]]:
    """Solve every size from 2 bits up to `bits`, each with the whole of the limits."""
    results = []
    limits = {limit: settings[limit] for limit in LIMITS if limit in settings}
    with open_study(SweepConfig, settings, folder, resume) as (config, _):
        shared = layered(config.model_dump(exclude={"kind"}, exclude_unset=True), limits)
        for bits in range(2, config.bits + 1):
            own = folder / str(bits)
            if (own / CHECKPOINT_FILE).exists():
                results.append(solve(limits, backend, resume=own, observe=observe))
            else:
                results.append(solve(shared | {"bits": bits}, backend, out=own, observe=observe))
            write_result(folder, {"sweep": results})
    return results

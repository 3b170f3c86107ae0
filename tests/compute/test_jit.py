import shutil
from pathlib import Path

import slimeneat

FIRST_SLIME_X = """
import numpy, slimeneat
from slimeneat.game import court_kernels, courts
games = courts.Courts(1, "v1")
games.restart(numpy.ones(1, bool))
print(games.scene(0)[0], sum(court_kernels.restart.stats.cache_hits.values()))
"""


def test_an_edit_to_the_rules_never_runs_a_stale_kernel(python, tmp_path):
    shutil.copytree(
        Path(slimeneat.__file__).parent, tmp_path / "slimeneat", ignore=shutil.ignore_patterns("__pycache__")
    )
    assert python(FIRST_SLIME_X) == "12.0 0"
    assert python(FIRST_SLIME_X) == "12.0 1"
    rules = tmp_path / "slimeneat/game/rules.py"
    rules.write_text(rules.read_text(encoding="utf-8").replace("13.5, 12.0", "13.5, 11.25"), encoding="utf-8")
    assert python(FIRST_SLIME_X) == "11.25 0"


def test_kernels_run_with_nowhere_to_cache_them(python):
    # This locator serves only notebooks, so numba finds no folder, as on a read-only system.
    assert python(FIRST_SLIME_X, NUMBA_CACHE_LOCATOR_CLASSES="IPythonCacheLocator") == "12.0 0"

import numpy as np
import pytest

import slimeneat
from slimeneat.backends.cpu import CPU
from slimeneat.training.tables.datasets import DATASETS, generate
from slimeneat.training.tables.table import Table
from slimeneat.training.tasks.fit import fit_table
from tests.builders import assert_same

RNG = np.random.default_rng(0)
POINTS, FRESH = RNG.uniform(-1, 1, (2, 400, 2)) * [1, 1000] + [0, 5000]
BUDGET = {"ridge": 60, "backprop": 6}


def ring(points):
    return np.array(["inner", "middle", "outer"])[
        np.digitize(np.hypot(points[:, 0], points[:, 1] / 1000 - 5), [0.6, 0.95])
    ]


def bowl(points):
    return 300 + 50 * points[:, 0] ** 2 + points[:, 1] / 100


@pytest.mark.parametrize("method", BUDGET)
def test_three_classes_that_no_line_separates(method, tmp_path):
    fit = slimeneat.fit(POINTS, ring(POINTS), method=method, generations=BUDGET[method], out=tmp_path)
    assert (fit.model.predict(FRESH) == ring(FRESH)).mean() > 0.85
    assert np.array_equal(slimeneat.load_model(tmp_path).predict(FRESH), fit.model.predict(FRESH))
    assert [fit.result[part]["rows"] for part in ("train", "validation", "test")] == [240, 80, 80]


@pytest.mark.parametrize("method", BUDGET)
def test_regression_in_the_datas_own_units(method):
    fit = slimeneat.fit(POINTS, bowl(POINTS), method=method, generations=BUDGET[method])
    error = np.sqrt(np.mean((fit.model.predict(FRESH) - bowl(FRESH)) ** 2))
    assert error < 0.1 * bowl(FRESH).std()
    assert fit.result["test"]["rmse"] == pytest.approx(error, rel=0.5)


def test_backprop_runs_from_the_skeleton_on_every_torch_device(torch_backend):
    fit = fit_table({"data": "blobs", "generations": 5, "method": "backprop", "start": "skeleton"}, torch_backend)
    assert fit.result["test"]["accuracy"] > 0.95
    assert fit.result["hidden"] == 12


@pytest.mark.parametrize("method", BUDGET)
def test_test_rows_change_nothing_but_the_report(method):
    points, labels, parts = generate("xor", 0)
    fits = []
    for _ in range(2):
        table = Table({"x": points[:, 0].copy(), "y": points[:, 1].copy(), "label": labels.copy()}, "test")
        fits.append(fit_table({"data": "", "generations": 3, "method": method}, CPU, (table, parts)))
        points[parts[2]] *= 3
        labels[parts[2]] ^= 1
    assert_same(fits[0].model, fits[1].model)
    assert fits[0].result["test"]["accuracy"] > 0.5 > fits[1].result["test"]["accuracy"]


@pytest.mark.parametrize("method", BUDGET)
def test_a_fit_resumes_exactly_and_only_on_its_own_rows(method, tmp_path):
    whole = slimeneat.fit(POINTS, bowl(POINTS), method=method, generations=4)
    slimeneat.fit(POINTS, bowl(POINTS), method=method, generations=2, out=tmp_path)
    with pytest.raises(slimeneat.InputError, match="does not hold the rows"):
        slimeneat.fit(FRESH, bowl(FRESH), resume=tmp_path, generations=4)
    parts = slimeneat.fit(POINTS, bowl(POINTS), resume=tmp_path, generations=4)
    assert np.array_equal(parts.model.predict(FRESH), whole.model.predict(FRESH))


def test_categories_are_stored_and_columns_are_found_by_name():
    colour, size = RNG.choice(["red", "green", "blue"], 100), RNG.normal(size=100)
    model = slimeneat.fit(
        {"colour": colour, "size": size, "constant": np.ones(100)}, colour == "red", generations=2
    ).model
    assert model.predict({"size": [0, 0], "constant": [1, 1], "colour": ["blue", "red"]}).tolist() == [0, 1]
    with pytest.raises(slimeneat.InputError, match="'pink' is a category that the model has not seen"):
        model.predict({"size": [0], "constant": [1], "colour": ["pink"]})


@pytest.mark.parametrize(
    ("inputs", "targets", "cause"),
    [
        (np.ones(20), np.arange(20), "2-D"),
        (np.ones((20, 2)), np.arange(19), "equally long"),
        (np.ones((5, 2)), np.arange(5), "at least 10"),
        (np.ones((20, 2)), np.ones(20), "nothing to learn"),
        (np.full((20, 2), np.nan), np.arange(20), "missing"),
        (np.full((20, 2), np.inf), np.arange(20), "not a usable number"),
        ({"name": ["a", None] * 10}, np.arange(20), "missing"),
    ],
)
def test_bad_arrays_are_refused(inputs, targets, cause):
    with pytest.raises(slimeneat.InputError, match=cause):
        slimeneat.fit(inputs, targets, generations=1)


def test_the_built_in_sets_have_their_stated_shapes():
    sets = {name: generate(name, 0) for name in DATASETS}
    assert {len(parts[0]) for _, _, parts in sets.values()} == {200}
    points, labels, _ = sets["blobs"]
    assert (points[labels == 1].mean(), points[labels == 0].std()) == pytest.approx((2, 1.5), abs=0.06)
    points, labels, _ = sets["xor"]
    assert np.array_equal(points.prod(axis=1) > 0, labels)
    points, labels, _ = sets["circle"]
    radius = np.hypot(*points.T)
    assert radius[labels == 1].max() < 2.5 + 0.83 * 2**0.5 and radius[labels == 0].min() > 3.75 - 0.83 * 2**0.5
    assert 6 < np.hypot(*sets["spiral"][0].T).max() < 6 + 0.5 * 2**0.5

import pickle

import numpy as np
import pytest
from sklearn.datasets import make_circles
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import slimeneat


@pytest.mark.parametrize("name", ["NEATClassifier", "NEATRegressor"])
def test_scikit_learns_own_checks(name):
    check_estimator(getattr(slimeneat, name)(generations=5), on_skip=None)


@pytest.mark.parametrize(("method", "generations"), [("ridge", 30), ("backprop", 4)])
def test_in_a_pipeline_with_cross_validation(method, generations):
    points, labels = make_circles(300, noise=0.1, factor=0.5, random_state=0)
    pipeline = make_pipeline(StandardScaler(), slimeneat.NEATClassifier(method, generations, random_state=0))
    assert cross_val_score(pipeline, points, labels, scoring="roc_auc", cv=3).min() > 0.95
    copy = pickle.loads(pickle.dumps(pipeline.fit(points, labels)))
    assert np.array_equal(copy.predict_proba(points), pipeline.predict_proba(points))


def test_the_package_needs_no_scikit_learn(python):
    program = "import sys; sys.modules['sklearn'] = None; from slimeneat import *"
    assert python(f"{program}; print(fit('blobs', generations=1).model.classes)") == "[0, 1]"

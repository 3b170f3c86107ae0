"""Four small two-dimensional problems with two classes."""

import numpy as np

SIZES = (200, 200, 5000)  # training, validation and test points


def _blobs(label: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.normal(4.0 * label[:, None] - 2, 1.5, (len(label), 2))


def _circle(label: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    radius = rng.uniform(np.where(label, 0, 3.75), np.where(label, 2.5, 5))
    return _polar(radius, rng.uniform(0, 2 * np.pi, len(label))) + rng.uniform(-0.83, 0.83, (len(label), 2))


def _xor(label: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    x = rng.uniform(-5, 5, len(label))
    return np.stack((x, rng.uniform(0, 5, len(label)) * np.sign(x) * (2 * label - 1)), axis=1)


def _spiral(label: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    along = np.empty(len(label))
    for arm in (0, 1):  # evenly spaced, so that 100 points leave no gap in an arm
        count = np.count_nonzero(label == arm)
        along[label == arm] = (np.arange(count) + rng.random(count)) / count
    return _polar(6 * along, 1.75 * 2 * np.pi * along + np.pi * label) + rng.uniform(-0.5, 0.5, (len(label), 2))


def _polar(radius: np.ndarray, angle: np.ndarray) -> np.ndarray:
    return np.stack((radius * np.sin(angle), radius * np.cos(angle)), axis=1)


DATASETS = {"blobs": _blobs, "circle": _circle, "xor": _xor, "spiral": _spiral}


def generate(name: str, seed: int) -> tuple[np.ndarray, np.ndarray, list[np.ndarray]]:
    """Return points, labels, and the indices of the three parts, which are drawn independently."""
    rng = np.random.default_rng(seed)
    labels = [np.arange(size) % 2 for size in SIZES]
    points = np.concatenate([DATASETS[name](label, rng) for label in labels])
    return points, np.concatenate(labels), np.split(np.arange(len(points)), np.cumsum(SIZES)[:-1])

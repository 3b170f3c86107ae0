import numpy as np
import pytest

from slimeneat.sims.volleyball.drawing import NIGHT, draw

SCENE = np.float32([10, 1.5, 6, 4, -15, 12, 2, 1])


def patch(frame, colour):
    """The area and centre, in court units, of what has `colour` below the row of lives."""
    scale = frame.shape[1] / 48
    rows, columns = np.nonzero((frame == colour).all(axis=2)[int(3 * scale) :])
    return len(rows) / scale**2, (columns.mean() + 0.5) / scale - 24, 21 - (rows.mean() + 0.5) / scale


def test_bodies_are_where_the_scene_says():
    frame = draw(SCENE, 1920)
    assert patch(frame, NIGHT.ball) == pytest.approx((np.pi / 4, -15, 12), abs=0.06)
    assert patch(frame, NIGHT.right)[1:] == pytest.approx((10, 2.1), abs=0.15)
    assert patch(frame, NIGHT.left)[1:] == pytest.approx((-6, 4.6), abs=0.15)


def test_lives_are_shown():
    row = draw(SCENE)[24]
    assert [np.count_nonzero(np.diff((row == colour).all(axis=1))) // 2 for colour in (NIGHT.left, NIGHT.right)] == [
        3,
        4,
    ]


def test_a_ball_out_of_frame_is_left_out():
    assert not (draw(np.float32([22.5, 1.5, 22.5, 1.5, 23.5, 47, 5, 4]), 168) == NIGHT.ball).all(axis=2).any()

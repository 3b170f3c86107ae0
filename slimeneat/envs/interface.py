"""The spaces, actions and options that all the envs share."""

from typing import Any

import numpy as np
from gymnasium import spaces

from slimeneat.agents.seats import as_buttons
from slimeneat.errors import InputError, check_choice
from slimeneat.game.courts import NO_SERVES
from slimeneat.game.drawing import Palette
from slimeneat.game.features import OBSERVATIONS
from slimeneat.game.players import DISCRETE_BUTTONS
from slimeneat.game.rules import DT

RENDERING: dict[str, Any] = {"render_modes": ["human", "rgb_array"], "render_fps": round(1 / DT)}
PIXEL_WIDTH = 168
PIXEL_PALETTE = Palette(right=(255, 191, 0), left=(255, 191, 0))  # one colour, so that a policy can play either side
_FASTEST_SERVE = 100.0
_OBSERVATION_BOUND = 20.0  # above every feature of the fastest ball


def observation_space(observation: str) -> spaces.Box:
    check_choice("observation", observation, (*OBSERVATIONS, "pixels"))
    if observation == "pixels":
        return spaces.Box(0, 255, (PIXEL_WIDTH // 2, PIXEL_WIDTH, 3), np.uint8)
    return spaces.Box(-_OBSERVATION_BOUND, _OBSERVATION_BOUND, (len(OBSERVATIONS[observation]),), np.float32)


def action_space(actions: str) -> spaces.Space[Any]:
    check_choice("actions", actions, ("buttons", "discrete"))
    return spaces.MultiBinary(3) if actions == "buttons" else spaces.Discrete(len(DISCRETE_BUTTONS))


def decode(action: Any, discrete: bool, batch: tuple[int, ...] = ()) -> np.ndarray:
    """Actions of either form as float64 buttons of shape (*batch, 3)."""
    if not discrete:
        return as_buttons(action, (*batch, 3)) if batch else as_buttons(action)
    if not batch and isinstance(action, int | np.integer) and 0 <= action < len(DISCRETE_BUTTONS):
        return DISCRETE_BUTTONS[int(action)]
    numbers = np.asarray(action)
    if numbers.shape != batch or numbers.dtype.kind not in "biuf":
        raise InputError(f"a discrete action should be numbers of shape {batch}, not {action!r:.60}")
    wrong = ~((numbers >= 0) & (numbers < len(DISCRETE_BUTTONS)) & (numbers == np.floor(numbers)))
    if wrong.any():
        raise InputError(f"a discrete action should be a whole number from 0 to 5, not {numbers[wrong][0]}")
    return DISCRETE_BUTTONS.take(numbers.astype(np.intp), axis=0)


def first_serves(options: dict[str, Any] | None) -> np.ndarray:
    """The `serves` option of `reset`."""
    if not options or options.get("serves") is None:
        return NO_SERVES
    try:
        serves = np.array(options["serves"], np.float32, order="C")
        if serves.size and (serves.shape[1:] != (2,) or not (np.hypot(*serves.T) <= _FASTEST_SERVE).all()):
            raise ValueError
    except (TypeError, ValueError):
        raise InputError(f"serves should be a list of [vx, vy] pairs, none faster than {_FASTEST_SERVE:g}") from None
    return serves.reshape(-1, 2)

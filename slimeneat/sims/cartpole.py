"""A pole balanced on a cart (Barto, Sutton and Anderson, 1983), with the constants of Gymnasium's CartPole-v1."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from gymnasium import spaces

from slimeneat.compute.ops import Batch, cos, sin, where
from slimeneat.sims.base import Sim

DT = 0.02
TRACK_LIMIT = 2.4
ANGLE_LIMIT = math.radians(12)


class State(NamedTuple):
    x: Batch
    velocity: Batch
    angle: Batch
    angular_velocity: Batch


@dataclass(frozen=True)
class CartPole(Sim):
    """Action 0 pushes left and 1 right. Each step earns 1, until the pole tilts or the cart runs past its limit."""

    action_space = spaces.Discrete(2)
    random_ranges = ((-0.05, 0.05),) * 4

    gravity: float = 9.8
    cart_mass: float = 1.0
    pole_mass: float = 0.1
    half_length: float = 0.5
    force: float = 10.0

    def reset(self, randoms: tuple[Batch, ...]) -> State:
        return State(*randoms)

    def step(self, state: State, actions: tuple[Batch, ...]) -> tuple[State, Batch, Batch]:
        force = where(actions[0] > 0.5, self.force, -self.force)
        sine, cosine = sin(state.angle), cos(state.angle)
        total_mass = self.cart_mass + self.pole_mass
        lever = self.pole_mass * self.half_length / total_mass
        push = force / total_mass + lever * state.angular_velocity * state.angular_velocity * sine
        inertia = 4 / 3 * self.half_length - lever * cosine * cosine
        angular_acceleration = (self.gravity * sine - cosine * push) / inertia
        acceleration = push - lever * angular_acceleration * cosine
        state = State(
            state.x + DT * state.velocity,
            state.velocity + DT * acceleration,
            state.angle + DT * state.angular_velocity,
            state.angular_velocity + DT * angular_acceleration,
        )
        return state, 1.0, (abs(state.x) > TRACK_LIMIT) | (abs(state.angle) > ANGLE_LIMIT)

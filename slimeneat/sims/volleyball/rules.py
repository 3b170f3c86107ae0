"""The rules for a batch of games. `v0` is David Ha's SlimeVolley-v0, oddities included; `v1` gives it a solid net.

Each slime is stored as it sees itself, on the right of the net; the ball is stored as the right player sees it.
"""

from typing import Literal, NamedTuple

from slimeneat.compute.ops import Batch, at_least, at_most, ceil, clip, fma, sqrt, when, where

Rules = Literal["v1", "v0"]

DT = 1 / 30
GRAVITY = -29.4
NUDGE = 0.1
GAP = NUDGE * DT
HALF_COURT, GROUND, CEILING = 24.0, 1.5, 48.0
NET_HEIGHT, NET_RADIUS = 3.5, 0.5
NET_TOP = NET_HEIGHT + NET_RADIUS
SLIME_RADIUS, RUN_SPEED, JUMP_SPEED, START_X = 1.5, 17.5, 13.5, 12.0
BALL_RADIUS, MAX_BALL_SPEED, SERVE_HEIGHT, HELD_STEPS = 0.5, 22.5, 12.0, 30.0
LIVES, MAX_STEPS = 5, 3000
SERVES = 2 * LIVES  # a 5–4 game, and the serve that follows its last point
STATE_SCALE = 0.1
_NET_REACH = NET_RADIUS + BALL_RADIUS


class Body(NamedTuple):
    x: Batch
    y: Batch
    vx: Batch
    vy: Batch


class Buttons(NamedTuple):
    """Each is pressed when above 0."""

    forward: Batch
    backward: Batch
    jump: Batch


class Observation(NamedTuple):
    """The 12 numbers of `state`."""

    own: Body
    ball: Body
    opponent: Body


class Tally(NamedTuple):
    """The right player's record, which stops changing when the game is over."""

    won: Batch
    lost: Batch
    clean_steps: Batch  # steps before the first lost point

    def in_play(self) -> Batch:
        return (self.won < LIVES) & (self.lost < LIVES)

    def clean_for(self, steps: int) -> Batch:
        """Whether no point was lost in the first `steps` steps."""
        return (self.lost <= 0) | (self.clean_steps >= steps)


class Game(NamedTuple):
    right: Body
    left: Body
    ball: Body
    held: Batch  # steps until the ball moves
    tally: Tally
    seen: Observation  # by the right player; the step that ends a point leaves it as it was
    serves: tuple[tuple[Batch, Batch], ...]  # the velocity of each


def new_game(serves: tuple[tuple[Batch, Batch], ...]) -> Game:
    slime = Body(START_X, GROUND, 0.0, 0.0)
    ball = Body(0.0, SERVE_HEIGHT, *serves[0])
    return Game(slime, slime, ball, HELD_STEPS, Tally(0.0, 0.0, 0.0), observation(slime, ball, slime), serves)


def step(game: Game, right_buttons: Buttons, left_buttons: Buttons, solid_net: bool) -> Game:
    """Play one step, and serve again if the ball has landed."""
    right = _move_slime(game.right, right_buttons)
    left = _move_slime(game.left, left_buttons)
    ball = where(game.held <= 0.0, _fly(game.ball), game.ball)
    if solid_net:
        ball = _bounce(ball, where(ball.x > 0.0, right, mirror(left)), SLIME_RADIUS)
    else:
        ball = _bounce(ball, mirror(left), SLIME_RADIUS)
        ball = _bounce(ball, right, SLIME_RADIUS)
    ball = _bounce(ball, Body(0.0, NET_HEIGHT, 0.0, 0.0), NET_RADIUS)
    ball = _off_side_walls(ball)
    if solid_net:
        ball = _off_solid_net(ball, game.ball)
    landed = ball.y <= GROUND + BALL_RADIUS
    tally = _count(game.tally, landed, ball.x)
    ball = _off_ceiling(ball)
    if not solid_net:  # too late for a ball that has landed, which is how one gets through
        ball = _off_net_side(ball, game.ball.x)
    moved = Game(right, left, ball, game.held - 1.0, tally, observation(right, ball, left), game.serves)
    return when(landed, lambda: _serve(moved)._replace(seen=game.seen), moved)


def mirror(body: Body) -> Body:
    return Body(-body.x, body.y, -body.vx, body.vy)


def observation(own: Body, ball: Body, opponent: Body) -> Observation:
    return Observation(*(Body(*(number * STATE_SCALE for number in body)) for body in (own, ball, opponent)))


def _serve(game: Game) -> Game:
    velocity = game.serves[0]
    for number in range(1, SERVES):
        velocity = where(game.tally.won + game.tally.lost >= number, game.serves[number], velocity)
    return game._replace(ball=Body(0.0, SERVE_HEIGHT, *velocity), held=HELD_STEPS)


def _move_slime(slime: Body, buttons: Buttons) -> Body:
    vx = where(buttons.backward > 0.0, RUN_SPEED, 0.0) - where(buttons.forward > 0.0, RUN_SPEED, 0.0)
    vy = where(slime.y <= GROUND + GAP, where(buttons.jump > 0.0, JUMP_SPEED, 0.0), slime.vy + GRAVITY * DT)
    x = fma(vx, DT, slime.x)
    y = fma(vy, DT, slime.y)
    nearest, farthest = NET_RADIUS + SLIME_RADIUS, HALF_COURT - SLIME_RADIUS
    vx = where((x <= nearest) | (x >= farthest), 0.0, vx)
    vy = where(y <= GROUND, 0.0, vy)
    return Body(clip(x, nearest, farthest), at_least(y, GROUND), vx, vy)


def _fly(ball: Body) -> Body:
    vy = ball.vy + GRAVITY * DT
    slowdown = at_most(MAX_BALL_SPEED / sqrt(fma(ball.vx, ball.vx, vy * vy)), 1.0)
    vx, vy = ball.vx * slowdown, vy * slowdown
    return Body(fma(vx, DT, ball.x), fma(vy, DT, ball.y), vx, vy)


def _bounce(ball: Body, body: Body, radius: float) -> Body:
    dx, dy = ball.x - body.x, ball.y - body.y
    reach = radius + BALL_RADIUS
    squared = fma(dx, dx, dy * dy)

    def bounced() -> Body:
        distance = sqrt(squared)
        nx, ny = where(squared > 0.0, (dx / distance, dy / distance), (0.0, 1.0))
        push = ceil((reach - distance) * (1 / NUDGE)) * NUDGE
        kick = fma(ball.vx - body.vx, nx, (ball.vy - body.vy) * ny) * -2.0
        return Body(fma(nx, push, ball.x), fma(ny, push, ball.y), fma(nx, kick, ball.vx), fma(ny, kick, ball.vy))

    return when(squared < reach * reach, bounced, ball)


def _off_side_walls(ball: Body) -> Body:
    limit = HALF_COURT - BALL_RADIUS
    return where(abs(ball.x) >= limit, ball._replace(x=clip(ball.x, GAP - limit, limit - GAP), vx=-ball.vx), ball)


def _off_ceiling(ball: Body) -> Body:
    limit = CEILING - BALL_RADIUS
    return where(ball.y >= limit, ball._replace(y=limit - GAP, vy=-ball.vy), ball)


def _off_net_side(ball: Body, previous_x: Batch) -> Body:
    from_right = (previous_x > _NET_REACH) & (ball.x <= _NET_REACH)
    from_left = (previous_x < -_NET_REACH) & (ball.x >= -_NET_REACH)
    turned = ball._replace(x=where(from_right, _NET_REACH + GAP, -_NET_REACH - GAP), vx=-ball.vx)
    return where((ball.y <= NET_HEIGHT) & (from_right | from_left), turned, ball)


def _off_solid_net(ball: Body, start: Body) -> Body:
    """Put a ball that is in the net, or has passed through it, back on the side where it began the step."""
    # A ball that began dead centre belongs to the side that it moves to, which favours neither player.
    side = where(where(abs(start.x) > 0.0, start.x, ball.x) > 0.0, 1.0, -1.0)
    clearance = ball.x * side
    inside = (ball.y <= NET_HEIGHT) & (clearance <= _NET_REACH)
    # The path's height at x = 0 is the mean of its ends' heights, each weighted by the other's distance from there.
    passes_low = fma(start.y - NET_TOP, abs(ball.x), (ball.y - NET_TOP) * abs(start.x)) <= 0.0
    hit = inside | ((clearance < 0.0) & passes_low)
    return when(hit, lambda: ball._replace(x=side * (_NET_REACH + GAP), vx=side * abs(ball.vx)), ball)


def _count(tally: Tally, landed: Batch, ball_x: Batch) -> Tally:
    live = where(tally.in_play(), 1.0, 0.0)
    won = tally.won + where(landed & (ball_x <= 0.0), live, 0.0)
    lost = tally.lost + where(landed & (ball_x > 0.0), live, 0.0)
    return Tally(won, lost, tally.clean_steps + where(lost > 0.0, 0.0, live))

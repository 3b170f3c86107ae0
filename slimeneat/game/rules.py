"""The rules for a batch of games. `v0` is David Ha's SlimeVolley-v0, oddities included; `v1` gives it a solid net.

These functions run unchanged on SIMD lanes and on torch tensors. Each slime is stored as it sees itself, on the
right of the net; the ball is stored as the right player sees it.
"""

from typing import Literal, NamedTuple, get_args

from slimeneat.compute.jit import rule
from slimeneat.compute.ops import Batch, anywhere, at_least, at_most, ceil, clip, fma, sqrt, where
from slimeneat.errors import check_choice

Rules = Literal["v1", "v0"]
DEFAULT_RULES: Rules = "v1"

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
STATE_SCALE = 0.1


class Body(NamedTuple):
    x: Batch
    y: Batch
    vx: Batch
    vy: Batch


class Buttons(NamedTuple):
    forward: Batch
    backward: Batch
    jump: Batch


class View(NamedTuple):
    """The `state` observation."""

    own: Body
    ball: Body
    opponent: Body


class Tally(NamedTuple):
    """The right player's record, which stops changing when the game is over."""

    won: Batch
    lost: Batch
    steps: Batch
    clean_steps: Batch  # steps before the first lost point


class Game(NamedTuple):
    right: Body
    left: Body
    ball: Body
    held: Batch  # steps until the ball moves
    tally: Tally
    seen: View  # by the right player


def has_solid_net(rules: Rules) -> bool:
    """The named rules as the parameter of `step`. Refuses an unknown name."""
    check_choice("rules", rules, get_args(Rules))
    return rules == "v1"


@rule
def new_game(serve_vx: Batch, serve_vy: Batch) -> Game:
    zero = abs(serve_vx) * 0.0
    slime = Body(zero + START_X, zero + GROUND, zero, zero)
    ball = Body(zero, zero + SERVE_HEIGHT, serve_vx, serve_vy)
    return Game(slime, slime, ball, zero + HELD_STEPS, Tally(zero, zero, zero, zero), _observe(slime, ball, slime))


@rule
def step(game: Game, right_buttons: Buttons, left_buttons: Buttons, solid_net: bool) -> tuple[Game, Batch]:
    """Returns the next state and the games whose ball has landed, which the caller must `serve` again."""
    right, left = _move_slime(game.right, right_buttons), _move_slime(game.left, left_buttons)
    ball = _fly(game.ball, game.held <= 0.0)
    if solid_net:
        ball = _bounce(ball, _choose(ball.x > 0.0, right, mirror(left)), SLIME_RADIUS)
    else:
        ball = _bounce(ball, mirror(left), SLIME_RADIUS)
        ball = _bounce(ball, right, SLIME_RADIUS)
    zero = ball.y - ball.y
    ball = _bounce(ball, Body(zero, zero + NET_HEIGHT, zero, zero), NET_RADIUS)
    ball = _off_side_walls(ball)
    if solid_net:
        ball = _off_solid_net(ball, game.ball)
    landed = ball.y <= GROUND + BALL_RADIUS
    tally = _count(game.tally, landed, ball.x)
    ball = _off_ceiling(ball)
    if not solid_net:  # too late for a ball that has landed, which is how one gets through
        ball = _off_net_side(ball, game.ball.x)
    view = _observe(right, ball, left)
    if anywhere(landed):  # the step that ends a point shows the previous observation again
        old = game.seen
        view = View(
            _choose(landed, old.own, view.own),
            _choose(landed, old.ball, view.ball),
            _choose(landed, old.opponent, view.opponent),
        )
    return Game(right, left, ball, game.held - 1.0, tally, view), landed


@rule
def serve(game: Game, due: Batch, vx: Batch, vy: Batch) -> Game:
    fresh = new_game(vx, vy)
    ball, held = _choose(due, fresh.ball, game.ball), where(due, fresh.held, game.held)
    return Game(game.right, game.left, ball, held, game.tally, game.seen)


@rule
def in_play(tally: Tally) -> Batch:
    return (tally.won < LIVES) & (tally.lost < LIVES)


@rule
def mirror(body: Body) -> Body:
    return Body(-body.x, body.y, -body.vx, body.vy)


@rule
def other_side(view: View) -> View:
    return View(view.opponent, mirror(view.ball), view.own)


@rule
def _move_slime(slime: Body, buttons: Buttons) -> Body:
    vx = where(buttons.backward, RUN_SPEED, 0.0) - where(buttons.forward, RUN_SPEED, 0.0)
    vy = where(slime.y <= GROUND + GAP, where(buttons.jump, JUMP_SPEED, 0.0), slime.vy + GRAVITY * DT)
    x, y = fma(vx, DT, slime.x), fma(vy, DT, slime.y)
    nearest, farthest = NET_RADIUS + SLIME_RADIUS, HALF_COURT - SLIME_RADIUS
    vx, vy = where((x <= nearest) | (x >= farthest), 0.0, vx), where(y <= GROUND, 0.0, vy)
    return Body(clip(x, nearest, farthest), at_least(y, GROUND), vx, vy)


@rule
def _fly(ball: Body, released: Batch) -> Body:
    vy = ball.vy + GRAVITY * DT
    slowdown = at_most(MAX_BALL_SPEED / sqrt(fma(ball.vx, ball.vx, vy * vy)), 1.0)
    vx, vy = ball.vx * slowdown, vy * slowdown
    return _choose(released, Body(fma(vx, DT, ball.x), fma(vy, DT, ball.y), vx, vy), ball)


@rule
def _bounce(ball: Body, body: Body, radius: float) -> Body:
    dx, dy, reach = ball.x - body.x, ball.y - body.y, radius + BALL_RADIUS
    squared = fma(dx, dx, dy * dy)
    touching = squared < reach * reach
    if not anywhere(touching):
        return ball
    distance, apart = sqrt(squared), squared > 0.0
    nx, ny = where(apart, dx / distance, 0.0), where(apart, dy / distance, 1.0)
    push = ceil((reach - distance) * (1 / NUDGE)) * NUDGE
    kick = fma(ball.vx - body.vx, nx, (ball.vy - body.vy) * ny) * -2.0
    bounced = Body(fma(nx, push, ball.x), fma(ny, push, ball.y), fma(nx, kick, ball.vx), fma(ny, kick, ball.vy))
    return _choose(touching, bounced, ball)


@rule
def _off_side_walls(ball: Body) -> Body:
    limit = HALF_COURT - BALL_RADIUS
    hit = abs(ball.x) >= limit
    x = where(hit, clip(ball.x, GAP - limit, limit - GAP), ball.x)
    return Body(x, ball.y, where(hit, -ball.vx, ball.vx), ball.vy)


@rule
def _off_ceiling(ball: Body) -> Body:
    limit = CEILING - BALL_RADIUS
    hit = ball.y >= limit
    if not anywhere(hit):
        return ball
    return Body(ball.x, where(hit, limit - GAP, ball.y), ball.vx, where(hit, -ball.vy, ball.vy))


@rule
def _off_net_side(ball: Body, previous_x: Batch) -> Body:
    limit = NET_RADIUS + BALL_RADIUS
    low = ball.y <= NET_HEIGHT
    if not anywhere(low):
        return ball
    from_right, from_left = (previous_x > limit) & (ball.x <= limit), (previous_x < -limit) & (ball.x >= -limit)
    hit = low & (from_right | from_left)
    x = where(hit, where(from_right, limit + GAP, -limit - GAP), ball.x)
    return Body(x, ball.y, where(hit, -ball.vx, ball.vx), ball.vy)


@rule
def _off_solid_net(ball: Body, start: Body) -> Body:
    """Put a ball that is in the net, or has passed through it, back on the side where it began the step."""
    if not anywhere((ball.y <= NET_TOP) | (start.y <= NET_TOP)):
        return ball
    limit = NET_RADIUS + BALL_RADIUS
    # A ball that began dead centre belongs to the side that it moves to, which favours neither player.
    side = where(where(abs(start.x) > 0.0, start.x, ball.x) > 0.0, 1.0, -1.0)
    clearance = ball.x * side
    inside = (ball.y <= NET_HEIGHT) & (clearance <= limit)
    # The path's height at x = 0 is the mean of its ends' heights, each weighted by the other's distance from there.
    passes_low = fma(start.y - NET_TOP, abs(ball.x), (ball.y - NET_TOP) * abs(start.x)) <= 0.0
    hit = inside | ((clearance < 0.0) & passes_low)
    return Body(where(hit, side * (limit + GAP), ball.x), ball.y, where(hit, side * abs(ball.vx), ball.vx), ball.vy)


@rule
def _count(tally: Tally, landed: Batch, ball_x: Batch) -> Tally:
    won, lost, live = tally.won, tally.lost, where(in_play(tally), 1.0, 0.0)
    if anywhere(landed):
        won = won + where(landed & (ball_x <= 0.0), live, 0.0)
        lost = lost + where(landed & (ball_x > 0.0), live, 0.0)
    return Tally(won, lost, tally.steps + live, tally.clean_steps + where(lost > 0.0, 0.0, live))


@rule
def _observe(own: Body, ball: Body, opponent: Body) -> View:
    return View(_scaled(own), _scaled(ball), _scaled(opponent))


@rule
def _scaled(body: Body) -> Body:
    return Body(body.x * STATE_SCALE, body.y * STATE_SCALE, body.vx * STATE_SCALE, body.vy * STATE_SCALE)


@rule
def _choose(condition: Batch, yes: Body, no: Body) -> Body:
    return Body(
        where(condition, yes.x, no.x),
        where(condition, yes.y, no.y),
        where(condition, yes.vx, no.vx),
        where(condition, yes.vy, no.vy),
    )

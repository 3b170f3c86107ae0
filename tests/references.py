"""A network and the game in plain float64, written from their descriptions and sharing no code with the package."""

import functools
import math

import numpy as np

ACTIVATIONS = {
    "tanh": math.tanh,
    "sigmoid": lambda x: 1 / (1 + math.exp(min(-x, 700))),
    "relu": lambda x: max(x, 0),
    "identity": lambda x: x,
    "gauss": lambda x: math.exp(-x * x),
    "sin": math.sin,
    "abs": abs,
    "square": lambda x: x * x,
    "clamped": lambda x: max(-1, min(1, x)),
}
MORE_ACTIVATIONS = {  # which random graphs leave out, since some of them magnify rounding
    "cube": lambda x: x**3,
    "hat": lambda x: max(0, 1 - abs(x)),
    "inv": lambda x: 1 / x if x else 0,
    "lelu": lambda x: max(x, 0.005 * x),
    "exp": lambda x: math.exp(min(x, 700)),
    "elu": lambda x: x if x > 0 else math.expm1(x),
    "selu": lambda x: 1.05070098735548 * (x if x > 0 else 1.67326324235438 * math.expm1(x)),
    "log": lambda x: math.log(max(x, 1e-7)),
    "softplus": lambda x: float(np.logaddexp(0, x)),
}


def network_step(document, inputs, previous):
    """Every node's value by id, given the previous step's (or an empty dict)."""
    nodes = {node["id"]: node for node in document["nodes"]}

    @functools.cache
    def value(node_id):
        if node_id < document["inputs"]:
            return float(inputs[node_id])
        node = nodes[node_id]
        total = node["bias"] + sum(
            edge["weight"] * (previous.get(edge["source"], 0) if edge["delayed"] else value(edge["source"]))
            for edge in document["edges"]
            if edge["target"] == node_id
        )
        fresh = max(-1e6, min(1e6, (ACTIVATIONS | MORE_ACTIVATIONS)[node["activation"]](total)))
        return node["leak"] * previous.get(node_id, 0) + (1 - node["leak"]) * fresh

    return {node_id: value(node_id) for node_id in [*range(document["inputs"]), *nodes]}


def network_outputs(document, sequence):
    values, outputs = {}, []
    for inputs in sequence:
        values = network_step(document, inputs, values)
        outputs.append([values[document["inputs"] + output] for output in range(document["outputs"])])
    return np.array(outputs)


def random_graph(rng, inputs=4, outputs=3, hidden=6, activations=tuple(ACTIVATIONS)):
    """A network document with delayed edges, leaks, dead nodes and nodes without inputs. Weights are in ±2."""
    ids = [*range(inputs, inputs + outputs), *(inputs + outputs + rng.choice(999, hidden, replace=False)).tolist()]
    order = [*range(inputs), *rng.permutation(ids).tolist()]
    nodes = [
        {
            "id": i,
            "activation": str(rng.choice(activations)),
            "bias": rng.uniform(-2, 2),
            "leak": rng.choice([0, rng.random()]),
        }
        for i in ids
    ]
    edges = [
        {"source": source, "target": target, "weight": rng.uniform(-2, 2), "delayed": delayed}
        for target in ids
        for source in order
        for delayed in (False, True)
        if (delayed or order.index(source) < order.index(target)) and rng.random() < (1 if delayed else 3) / len(order)
    ]
    return {
        "format": "slimeneat-network",
        "version": 1,
        "inputs": inputs,
        "outputs": outputs,
        "nodes": nodes,
        "edges": edges,
    }


def game_step(right, left, ball, right_buttons, left_buttons, rules):
    """One step with the ball in flight. Bodies are [x, y, vx, vy] in court coordinates. Returns them and the reward."""
    dt, gap = 1 / 30, 0.1 / 30
    slimes = []
    for (x, y, _, vy), (forward, backward, jump), side in ((left, left_buttons, -1), (right, right_buttons, 1)):
        vy = 13.5 * jump if y <= 1.5 + gap else vy - 29.4 * dt
        vx = 17.5 * side * (backward - forward)
        x, y = x + vx * dt, y + vy * dt
        if y <= 1.5:
            y, vy = 1.5, 0
        if not 2 < x * side < 22.5:
            x, vx = side * min(max(x * side, 2), 22.5), 0
        slimes.append([x, y, vx, vy])

    place, speed = complex(*ball[:2]), complex(ball[2], ball[3] - 29.4 * dt)
    speed *= min(1, 22.5 / abs(speed))
    place += speed * dt
    in_reach = slimes if rules == "v0" else [slimes[int(place.real > 0)]]
    for (x, y, vx, vy), reach in (*((slime, 2) for slime in in_reach), ((0, 3.5, 0, 0), 1)):
        centre, carried = complex(x, y), complex(vx, vy)
        if abs(place - centre) < reach:
            normal = (place - centre) / abs(place - centre)
            while abs(place - centre) < reach:
                place += 0.1 * normal
            speed -= 2 * ((speed - carried) * normal.conjugate()).real * normal
    x, y, vx, vy = place.real, place.imag, speed.real, speed.imag
    if abs(x) >= 23.5:
        x, vx = math.copysign(23.5 - gap, x), -vx
    if rules == "v1":
        home = math.copysign(1, ball[0])
        through = x * home < 0 and ball[1] + (y - ball[1]) * ball[0] / (ball[0] - x) <= 4
        if through or (y <= 3.5 and x * home <= 1):
            x, vx = home * (1 + gap), home * abs(vx)
    if y <= 2:
        return slimes[1], slimes[0], None, 1 if x <= 0 else -1
    if y >= 47.5:
        y, vy = 47.5 - gap, -vy
    for side in (1, -1):
        if rules == "v0" and y <= 3.5 and ball[0] * side > 1 >= x * side:
            x, vx = side * (1 + gap), -vx
    return slimes[1], slimes[0], [x, y, vx, vy], 0

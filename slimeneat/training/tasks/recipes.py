"""The evolution settings of each supervised method. None of them knows anything about a task."""

from typing import Any

from slimeneat.evolution.mutation import UNIT_INPUTS
from slimeneat.training.config import Table

SETTLE = 3  # steps that a recurrent graph runs on each row
FOR_SEQUENCES: Table = {"add_edge": 1.0, "delayed": 0.8, "new_edge_spread": 2.0, "leak_rate": 0.0}


def ridge_recipe(size_penalty: float, size: int = 150, **mutation: Any) -> Table:
    """Return settings for a solved readout, with which a good child changes few weights, by any amount."""
    rates = {"weight_rate": 0.1, "weight_power": 1.0, "power_range": 30.0, "redraw_rate": 0.002}
    rates |= {"scale_node": 0.3, "scale_source": 0.5, "delayed": 0.5, "leak_rate": 0.005}
    rates |= {"add_unit": 0.05, "copy_node": 0.15, "add_edge": 0.1, "add_node": 0.0, "new_edge_spread": 0.5}
    rates |= {"remove_edge": 0.05, "remove_node": 0.1}
    population = {"size": size, "crossover": 0.2, "survival": 0.1, "size_penalty": size_penalty}
    rates |= mutation
    return {"population": population, "network": {"hidden": [1]}, "mutation": rates, "species": {"target": 3}}


def table_recipe(inputs: int, rows: int) -> Table:
    """Return settings for a leave-one-out ridge. That error already punishes a useless unit, so units come cheaply."""
    recipe = ridge_recipe(0.12 / rows + 3e-5, size=24, add_unit=1.2)
    recipe["network"]["weight_spread"] = 1.6 / min(inputs, UNIT_INPUTS) ** 0.5  # so that a new unit does not saturate
    recipe["species"]["target"] = 1
    return recipe


def backprop_recipe(start: str, inputs: int, outputs: int, rows: int) -> Table:
    """Return settings for backprop, which owns the weights, so that mutation touches only structure."""
    # 2 / rows per weight would weigh size as an information criterion does, but genes take generations to pay off.
    size_penalty = (2 / rows + 1e-3) / 6
    network: dict[str, Any] = {"activations": ["tanh", "sin", "gauss"], "output_activation": "identity"}
    population = {"size": 16, "survival": 0.25, "crossover": 0.3, "size_penalty": size_penalty}
    mutation: dict[str, Any] = {"weight_rate": 0.0, "redraw_rate": 0.0, "new_edge_spread": 0.1}
    if start == "minimal":
        network |= {"weight_spread": 2.0}
        mutation |= {"add_unit": 1.5, "add_edge": 0.7, "add_node": 0.05, "silent_nodes": True}
        mutation |= {"remove_edge": 0.4, "remove_node": 0.2}
    else:  # fixed layers, joined at first by one path of two edges
        first = inputs + outputs
        network |= {"hidden": [6, 6], "edges": [(0, first), (first, inputs)]}
        mutation |= {"add_edge": 2.5, "add_node": 0.0, "remove_edge": 0.0, "remove_node": 0.0, "after_crossover": False}
        mutation |= {"new_edge_spread": 1.0, "activation_rate": 0.05}
    return {"network": network, "population": population, "mutation": mutation, "species": {"target": 2}}

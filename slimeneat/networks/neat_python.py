"""Translating neat-python's JSON export, of format 1.0, into the nodes and edges of our own files."""

import math
from collections import Counter
from itertools import count
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from slimeneat.files import Model
from slimeneat.networks.activations import ACTIVATIONS
from slimeneat.networks.genomes import MAX_GENES

# Its activations are ours, but some put a factor on their argument.
_ACTIVATIONS: dict[Any, float] = dict.fromkeys(ACTIVATIONS, 1.0) | {
    "sigmoid": 5,
    "tanh": 2.5,
    "sin": 5,
    "gauss": math.sqrt(5),
    "softplus": 5,
}
_AGGREGATIONS = ("sum", "mean")
_BOUND = 60.0  # it clips every such argument, but only the sine and softplus show it
_SOFTPLUS_SCALE = 0.2


class _Part(Model):
    model_config = ConfigDict(extra="ignore")


class _Function(_Part):
    name: str
    custom: bool = False


class _Node(_Part):
    id: int
    type: Literal["input", "hidden", "output"]
    activation: _Function
    aggregation: _Function
    bias: float
    response: float

    @model_validator(mode="after")
    def _is_supported(self) -> Self:
        for kind, known in (("activation", _ACTIVATIONS), ("aggregation", _AGGREGATIONS)):
            function = getattr(self, kind)
            if self.type != "input" and (function.custom or function.name not in known):
                name = f"{'custom ' * function.custom}{kind} {function.name!r:.40}"
                raise ValueError(f"the {name} is not supported; the supported ones are {', '.join(known)}")
        return self


class _Connection(_Part):
    source: int = Field(alias="from")
    to: int
    weight: float
    enabled: bool = True


class _Topology(_Part):
    input_keys: list[int] = Field(max_length=MAX_GENES)
    output_keys: list[int] = Field(max_length=MAX_GENES)


class Export(_Part):
    format_version: Literal["1.0"]
    network_type: Literal["feedforward", "recurrent"]
    topology: _Topology
    nodes: list[_Node] = Field(max_length=MAX_GENES)
    connections: list[_Connection] = Field(max_length=MAX_GENES)

    def graph(self) -> dict[str, Any]:
        """Translate the export. A node that it names but leaves out stays at 0, as it does in neat-python."""
        inputs, outputs = self.topology.input_keys, self.topology.output_keys
        listed = {node.id: node for node in self.nodes if node.type != "input"}
        links = [link for link in self.connections if link.enabled and link.to in listed]
        keys = dict.fromkeys([*inputs, *outputs, *listed, *(link.source for link in links)])
        ids = {key: index for index, key in enumerate(keys)}
        spare_ids = count(len(keys))
        nodes = [{"id": ids[key], "activation": "identity"} for key in list(keys)[len(inputs) :] if key not in listed]
        fan_in = Counter(link.to for link in links)
        edges, entries = [], {}
        for key, node in listed.items():
            name, scale = node.activation.name, _ACTIVATIONS[node.activation.name]
            chain = []  # nodes that follow the first, from the last back, each with the weight into it
            if name == "softplus":
                chain.append(("identity", _SOFTPLUS_SCALE))
            if name in ("sin", "softplus"):
                chain.append((name, _BOUND))
                name, scale = "clamped", scale / _BOUND
            entry = ids[key]
            for activation, weight in chain:
                nodes.append({"id": entry, "activation": activation})
                edges.append({"source": (source := next(spare_ids)), "target": entry, "weight": weight})
                entry = source
            nodes.append({"id": entry, "activation": name, "bias": scale * node.bias})
            divisor = max(1, fan_in[key]) if node.aggregation.name == "mean" else 1
            entries[key] = entry, scale * node.response / divisor
        order = {key: index for index, key in enumerate(listed)}
        for link in links:
            target, scale = entries[link.to]
            late = link.source in order and (self.network_type == "recurrent" or order[link.source] >= order[link.to])
            edges.append({"source": ids[link.source], "target": target, "weight": scale * link.weight, "delayed": late})
        return {"inputs": len(inputs), "outputs": len(outputs), "nodes": nodes, "edges": edges}

"""Network files: our versioned JSON graph, and the plain layered form for networks trained elsewhere."""

import json
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import ConfigDict, Field, model_validator

from slimeneat.errors import InputError
from slimeneat.files import Model, check_format, check_new_file, newest_copy, read_document, validate
from slimeneat.networks.activations import ACTIVATIONS, LIMIT, Activation
from slimeneat.networks.genomes import (
    MAX_GENES,
    MAX_NODE_ID,
    Genomes,
    edge_genes,
    is_delayed,
    node_genes,
    source_of,
    target_of,
)
from slimeneat.networks.neat_python import Export

FORMAT, VERSION = (
    "slimeneat-network",
    2,
)  # version 1 lacks only some activations, a player's `rules` and an env's `kwargs`
LAYERS_FORMAT, LAYERS_VERSION = "slimeneat-layers", 1
CHAMPION_FILE = "champion.json"

Weight = Annotated[float, Field(ge=-LIMIT, le=LIMIT)]
NodeId = Annotated[int, Field(ge=0, lt=MAX_NODE_ID)]


class Node(Model):
    id: NodeId
    activation: Activation
    bias: Weight = 0.0
    leak: float = Field(default=0.0, ge=0, le=1)


class Edge(Model):
    source: NodeId
    target: NodeId
    weight: Weight
    delayed: bool = False


class Graph(Model):
    format: str
    version: int
    inputs: int = Field(ge=1, le=MAX_GENES)
    outputs: int = Field(ge=1, le=MAX_GENES)
    nodes: list[Node] = Field(max_length=MAX_GENES)
    edges: list[Edge] = Field(max_length=MAX_GENES)
    player: dict[str, Any] | None = None  # read by slimeneat.sims
    model: dict[str, Any] | None = None  # read by slimeneat.training.tables
    env: dict[str, Any] | None = None  # read by slimeneat.sims
    about: dict[str, Any] = Field(default={})  # free notes

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        ids = {node.id for node in self.nodes}
        if len(ids) < len(self.nodes) or min(ids, default=self.inputs) < self.inputs:
            raise ValueError("two nodes, or a node and an input, have the same id")
        if missing := set(range(self.inputs, self.inputs + self.outputs)) - ids:
            raise ValueError(f"output node {min(missing)} is missing")
        for edge in self.edges:
            if edge.target not in ids or (edge.source >= self.inputs and edge.source not in ids):
                raise ValueError(f"edge {edge.source} -> {edge.target} names a node that is not listed")
        if len({(edge.source, edge.target, edge.delayed) for edge in self.edges}) < len(self.edges):
            raise ValueError("an edge is listed twice")
        return self

    def genome(self) -> Genomes:
        depth = self._depths()
        nodes = [(n.id, depth[n.id], n.bias, ACTIVATIONS.index(n.activation), n.leak) for n in self.nodes]
        edges = [(edge.source, edge.target, edge.weight, edge.delayed) for edge in self.edges]
        genes = node_genes(*np.reshape(nodes, (-1, 5)).T), edge_genes(*np.reshape(edges, (-1, 4)).T)
        return Genomes.single(self.inputs, self.outputs, *genes)

    def _depths(self) -> dict[int, int]:
        sources: dict[int, list[int]] = {node.id: [] for node in self.nodes}
        for edge in self.edges:
            if not edge.delayed and edge.source >= self.inputs:
                sources[edge.target].append(edge.source)
        depth: dict[int, int] = {}
        for node in TopologicalSorter(sources).static_order():
            depth[node] = 1 + max((depth[source] for source in sources[node]), default=0)
        # Outputs that feed nothing go last, so that mutation can connect any hidden node to them.
        last = set(range(self.inputs, self.inputs + self.outputs)).difference(*sources.values())
        return depth | dict.fromkeys(last, 1 + max((depth[node] for node in depth.keys() - last), default=0))


class Layer(Model):
    weight: list[list[Weight]] = Field(min_length=1)  # inputs × outputs
    bias: list[Weight] = Field(min_length=1)
    activation: Activation


class Layers(Model):
    model_config = ConfigDict(extra="ignore")  # other people's files carry their own notes

    layers: list[Layer] = Field(min_length=1)

    @model_validator(mode="after")
    def _shapes_agree(self) -> Self:
        width = len(self.layers[0].weight)
        for index, layer in enumerate(self.layers):
            if len(layer.weight) != width or any(len(row) != len(layer.bias) for row in layer.weight):
                raise ValueError(f"layer {index}'s weight should be {width} × {len(layer.bias)} (inputs × outputs)")
            width = len(layer.bias)
        return self

    def genome(self) -> Genomes:
        inputs, outputs = len(self.layers[0].weight), len(self.layers[-1].bias)
        genes = []
        sources = np.arange(inputs)
        next_id = inputs + outputs
        for depth, layer in enumerate(self.layers, start=1):
            ids = np.arange(len(layer.bias)) + (inputs if depth == len(self.layers) else next_id)
            genes.append(node_genes(ids, depth, layer.bias, ACTIVATIONS.index(layer.activation)))
            genes.append(edge_genes(sources[:, None], ids, layer.weight))
            sources = ids
            next_id += len(ids)
        return Genomes.single(inputs, outputs, *genes)


def read_network_document(path: Path) -> dict[str, Any]:
    """Read a file, or a run folder's champion. neat-python's export comes back as one of our graphs."""
    path = newest_copy(path / CHAMPION_FILE) if path.is_dir() else path
    document = read_document(path, json.loads, "a network file")
    if "network_type" in document and "layers" not in document:
        return {"format": FORMAT, "version": VERSION, **validate(Export, document, path).graph()}
    return document


def check_replaceable(path: Path, document: dict[str, Any]) -> None:
    """Refuse to write a document over anything but an empty file, or one of the same kind."""

    def kind(document: dict[str, Any]) -> tuple[object, bool]:
        return document.get("format"), document.get("model") is not None

    with suppress(InputError):
        if path.is_file() and (not path.stat().st_size or kind(read_document(path, json.loads, "")) == kind(document)):
            return
    check_new_file(path, "it is another kind of file, so choose another name")


def genome_from_document(document: dict[str, Any], origin: object) -> Genomes:
    layered = "layers" in document
    if "format" in document or not layered:  # a layered file written by hand needs no header
        name, newest = (LAYERS_FORMAT, LAYERS_VERSION) if layered else (FORMAT, VERSION)
        check_format(document, name, newest, origin)
    try:
        genome = (validate(Layers, document, origin) if layered else validate(Graph, document, origin)).genome()
    except CycleError as error:
        loop = " -> ".join(map(str, error.args[1]))
        raise InputError(f"{origin}: the loop {loop:.60} needs a delayed edge") from None
    if len(genome.genes) > MAX_GENES:
        raise InputError(f"{origin} has {len(genome.genes):,} nodes and edges; the limit is {MAX_GENES:,}")
    return genome


def document_from_genome(genome: Genomes) -> dict[str, Any]:
    node_fields = genome.genes[genome.node_mask][["innovation", "activation", "weight", "leak"]].tolist()
    nodes = [
        {"id": target_of(key), "activation": ACTIVATIONS[activation], "bias": _shortest(bias), "leak": _shortest(leak)}
        for key, activation, bias, leak in node_fields
    ]
    keys, weights = (genome.genes[field][genome.enabled_edge_mask] for field in ("innovation", "weight"))
    edge_fields = (part.tolist() for part in (source_of(keys), target_of(keys), weights, is_delayed(keys)))
    edges = [
        {"source": source, "target": target, "weight": _shortest(weight), "delayed": delayed}
        for source, target, weight, delayed in zip(*edge_fields, strict=True)
    ]
    shape = {"inputs": genome.inputs, "outputs": genome.outputs}
    return {"format": FORMAT, "version": VERSION, **shape, "nodes": nodes, "edges": edges}


def dump_document(document: dict[str, Any]) -> str:
    """Write JSON with one node or edge per line."""

    def dump(key: str, value: Any) -> str:
        if key in ("nodes", "edges") and value:
            return "[\n    " + json.dumps(value)[1:-1].replace("}, {", "},\n    {") + "\n  ]"
        return json.dumps(value)

    return "{\n" + ",\n".join(f'  "{key}": {dump(key, value)}' for key, value in document.items()) + "\n}\n"


def _shortest(value: float) -> float:
    """Round to nine digits, which always identify a float32."""
    return float(f"{value:.9g}")

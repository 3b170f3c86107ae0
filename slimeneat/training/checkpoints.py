"""A checkpoint: a generation's arrays and a JSON header, in an uncompressed `.npz` with no pickle."""

import json
import tokenize
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from slimeneat.errors import InputError
from slimeneat.files import Model, check_format, replacing, validate
from slimeneat.networks.activations import ACTIVATIONS, LIMIT
from slimeneat.networks.genomes import GENE, MAX_GENES, MAX_NODE_ID, Genomes, node_innovation, source_of, target_of
from slimeneat.training.evolution.generation import Generation
from slimeneat.training.evolution.species import Species

FORMAT, VERSION = "slimeneat-checkpoint", 3
_GENE_FIELDS = GENE.names or ()
_SPECIES_ARRAYS = {"index": np.int64, "ids": np.int64, "best_fitness": np.float64, "stale": np.int64}
_READING_FAULTS = (zipfile.BadZipFile, tokenize.TokenError, SyntaxError, EOFError, MemoryError, OverflowError)

Count = Annotated[int, Field(ge=0, lt=2**40)]
Width = Annotated[int, Field(ge=1, le=MAX_GENES)]


class _Header(Model):
    format: str = FORMAT
    version: int = VERSION
    seed: int = Field(ge=0, lt=2**63)
    generation: Count
    inputs: Width
    outputs: Width
    next_node: int = Field(ge=0, le=MAX_NODE_ID)
    next_species: Count
    threshold: float = Field(gt=0)
    others: dict[str, tuple[Width, Width]]  # each one's inputs and outputs, by name
    task: dict[str, Any]


def save_checkpoint(
    path: Path, generation: Generation, task: dict[str, Any], others: Mapping[str, Genomes | None]
) -> None:
    """`task`, as JSON, and `others` are whatever else the trainer needs to go on."""
    kept = {name: genomes for name, genomes in others.items() if genomes}
    genomes, species = generation.genomes, generation.species
    header = _Header(
        seed=generation.seed,
        generation=generation.number,
        inputs=genomes.inputs,
        outputs=genomes.outputs,
        next_node=generation.next_node,
        next_species=species.next_id,
        threshold=species.threshold,
        others={name: (other.inputs, other.outputs) for name, other in kept.items()},
        task=task,
    )
    arrays: dict[str, Any] = {
        "header": np.frombuffer(header.model_dump_json().encode(), np.uint8),
        "founder": generation.founder,
        "parents": generation.parents,
        **_arrays(genomes, ""),
        **{f"species_{name}": getattr(species, name) for name in _SPECIES_ARRAYS},
    }
    for name, other in kept.items():
        arrays |= _arrays(other, f"{name}_")
    with replacing(path) as partial:
        np.savez(partial, **arrays)


def _arrays(genomes: Genomes, prefix: str) -> dict[str, np.ndarray]:
    return {f"{prefix}start": genomes.start, **{f"{prefix}gene_{name}": genomes.genes[name] for name in _GENE_FIELDS}}


def load_checkpoint(path: Path) -> tuple[Generation, dict[str, Any], dict[str, Genomes]]:
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            assert arrays.zip
            _require(sum(entry.file_size for entry in arrays.zip.infolist()) <= path.stat().st_size, "it is compressed")
            document = dict(json.loads(arrays["header"].tobytes()))
            check_format(document, FORMAT, VERSION, path)
            header = validate(_Header, _migrated(document), path)
            others = {name: _genomes(*shape, arrays, f"{name}_") for name, shape in header.others.items()}
            return _generation(header, arrays), header.task, others
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (*_READING_FAULTS, ValueError, LookupError, TypeError, AttributeError, RuntimeError) as error:
        raise InputError(f"{path} is damaged or is not a checkpoint: {error}") from None


def _migrated(header: dict[str, Any]) -> dict[str, Any]:
    """The header of any released version, as today's."""
    if header["version"] < 3:
        # Version 1 has no other networks, and in version 2 they all have the population's inputs.
        header["others"] = {name: (header["inputs"], outputs) for name, outputs in header.get("others", {}).items()}
        if header["task"].get("kind", "volleyball") == "volleyball":
            header["task"]["config"]["rules"] = "v0"  # there were no other rules
    return header


def _require(condition: Any, otherwise: str = "its arrays contradict each other") -> None:
    if not condition:
        raise ValueError(otherwise)


def _array(arrays: Mapping[str, np.ndarray], name: str, kind: Any, *shape: int) -> np.ndarray:
    """Without a shape, it is a list of any length."""
    array = arrays[name].astype(kind, casting="safe")
    _require(array.shape == (shape or (array.size,)), f"{name} has the wrong shape")
    return array


def _generation(header: _Header, arrays: Mapping[str, np.ndarray]) -> Generation:
    genomes = _genomes(header.inputs, header.outputs, arrays, "")
    index, ids, best_fitness, stale = (_array(arrays, f"species_{n}", kind) for n, kind in _SPECIES_ARRAYS.items())
    _require(len(index) == len(genomes) and len(ids) == len(best_fitness) == len(stale))
    _require(np.array_equal(np.unique(index), np.arange(len(ids))))
    _require(target_of(genomes.genes["innovation"]).max() < header.next_node)
    species = Species(index, ids, best_fitness, stale, header.threshold, header.next_species)
    lineage = _array(arrays, "founder", np.int64, len(index)), _array(arrays, "parents", np.int64, len(index), 2)
    return Generation(header.seed, header.generation, genomes, species, *lineage, header.next_node)


def _genomes(inputs: int, outputs: int, arrays: Mapping[str, np.ndarray], prefix: str) -> Genomes:
    genes = np.zeros(len(arrays[f"{prefix}gene_innovation"]), GENE)
    for name in _GENE_FIELDS:
        genes[name] = _array(arrays, f"{prefix}gene_{name}", GENE[name], len(genes))
    start = _array(arrays, f"{prefix}start", np.int64)
    _require(start[0] == 0 and start[-1] == len(genes) and (start[1:] > start[:-1]).all())
    genomes = Genomes(inputs, outputs, genes, start)
    _require(genomes.sizes.min() >= outputs and _has_sound_values(genes) and _has_sound_structure(genomes))
    return genomes


def _has_sound_values(genes: np.ndarray) -> bool:
    return bool(
        all((np.abs(genes[name]) <= 2 * LIMIT).all() for name in ("weight", "velocity", "depth"))
        and ((genes["leak"] >= 0) & (genes["leak"] <= 1)).all()
        and np.isin(genes["activation"], np.arange(len(ACTIVATIONS))).all()
    )


def _has_sound_structure(genomes: Genomes) -> bool:
    """The kernels check no bounds, so what they rely on is checked here."""
    innovation, owner, size = genomes.genes["innovation"], genomes.owner, len(genomes)
    from_node = source_of(innovation) >= genomes.inputs
    outputs = genomes.inputs + np.arange(genomes.outputs)
    owners = np.concatenate((owner, owner[from_node], np.arange(size).repeat(genomes.outputs)))
    named = np.concatenate((target_of(innovation), source_of(innovation[from_node]), np.tile(outputs, size)))
    return bool(
        ((innovation[1:] > innovation[:-1]) | (np.diff(owner) > 0)).all()
        and named.min() >= genomes.inputs
        and ((source_of(innovation) >= 0) | genomes.node_mask).all()
        and genomes.locate(owners, node_innovation(named))[1].all()
    )

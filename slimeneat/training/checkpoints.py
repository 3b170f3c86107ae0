"""A checkpoint: a generation's arrays and a JSON header, in an uncompressed `.npz` with no pickle."""

import json
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from slimeneat.errors import InputError
from slimeneat.files import check_format, replacing
from slimeneat.networks.activations import ACTIVATIONS
from slimeneat.networks.genomes import GENE, Genomes, node_innovation, source_of, target_of
from slimeneat.training.evolution.generation import Generation
from slimeneat.training.evolution.species import Species

FORMAT, VERSION = "slimeneat-checkpoint", 2
_GENE_FIELDS = GENE.names or ()
_SPECIES_ARRAYS = ("index", "ids", "best_fitness", "stale")
_CONTRADICTION = "its arrays contradict each other"


def save_checkpoint(
    path: Path, generation: Generation, task: dict[str, Any], others: Mapping[str, Genomes | None]
) -> None:
    """`task`, as JSON, and `others` are whatever else the trainer needs to go on."""
    kept = {name: genomes for name, genomes in others.items() if genomes}
    genomes, species = generation.genomes, generation.species
    header = {
        "format": FORMAT,
        "version": VERSION,
        "seed": generation.seed,
        "generation": generation.number,
        "inputs": genomes.inputs,
        "outputs": genomes.outputs,
        "next_node": generation.next_node,
        "next_species": species.next_id,
        "threshold": species.threshold,
        "others": {name: genomes.outputs for name, genomes in kept.items()},
        "task": task,
    }
    arrays: dict[str, Any] = {
        "header": np.frombuffer(json.dumps(header).encode(), np.uint8),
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
            header = json.loads(arrays["header"].tobytes())
            check_format(header, FORMAT, VERSION, path)
            shapes = dict(header.get("others", {}))
            others = {name: _genomes(header["inputs"], outputs, arrays, f"{name}_") for name, outputs in shapes.items()}
            return _generation(header, arrays), dict(header["task"]), others
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (zipfile.BadZipFile, EOFError, ValueError, LookupError, TypeError, MemoryError, RuntimeError) as error:
        raise InputError(f"{path} is damaged or is not a checkpoint: {error}") from None


def _generation(header: dict[str, Any], arrays: Mapping[str, np.ndarray]) -> Generation:
    genomes = _genomes(header["inputs"], header["outputs"], arrays, "")
    index, ids, best_fitness, stale = (arrays[f"species_{name}"] for name in _SPECIES_ARRAYS)
    species = Species(index, ids, best_fitness, stale, header["threshold"], header["next_species"])
    lineage = arrays["founder"], arrays["parents"]
    if not len(index) == len(lineage[0]) == len(genomes) or not np.array_equal(np.unique(index), np.arange(len(ids))):
        raise ValueError(_CONTRADICTION)
    return Generation(header["seed"], header["generation"], genomes, species, *lineage, header["next_node"])


def _genomes(inputs: int, outputs: int, arrays: Mapping[str, np.ndarray], prefix: str) -> Genomes:
    genes = np.zeros(len(arrays[f"{prefix}gene_innovation"]), GENE)
    for name in _GENE_FIELDS:
        genes[name] = arrays[f"{prefix}gene_{name}"]
    genomes = Genomes(inputs, outputs, genes, arrays[f"{prefix}start"])
    if not _is_sound(genomes):
        raise ValueError(_CONTRADICTION)
    return genomes


def _is_sound(genomes: Genomes) -> bool:
    """The kernels check no bounds, so what they rely on is checked here."""
    if genomes.start[0] != 0 or genomes.start[-1] != len(genomes.genes) or genomes.sizes.min() < 1:
        return False
    innovation, owner, size = genomes.genes["innovation"], genomes.owner, len(genomes)
    from_node = source_of(innovation) >= genomes.inputs
    outputs = genomes.inputs + np.arange(genomes.outputs)
    owners = np.concatenate((owner, owner[from_node], np.arange(size).repeat(genomes.outputs)))
    named = np.concatenate((target_of(innovation), source_of(innovation[from_node]), np.tile(outputs, size)))
    return bool(
        ((np.diff(innovation) > 0) | (np.diff(owner) > 0)).all()
        and named.min() >= genomes.inputs > 0
        and genomes.locate(owners, node_innovation(named))[1].all()
        and np.isfinite(genomes.genes["weight"]).all()
        and np.isin(genomes.genes["activation"], np.arange(len(ACTIVATIONS))).all()
    )

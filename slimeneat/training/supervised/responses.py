"""What a population's networks output on rows of data, on either back end."""

from typing import Any

import numpy as np

from slimeneat.compute.device import CPU, Backend
from slimeneat.compute.lanes import zeroed_rows
from slimeneat.networks.compiler import Networks, compile_genomes
from slimeneat.networks.genomes import Genomes
from slimeneat.networks.numba_step import record_outputs
from slimeneat.training.supervised.rows import Rows


def responses(networks: Networks, rows: Rows, settle: int, backend: Backend = CPU) -> Any:
    """Float64, of shape (networks, outputs, moments · rows): an array, or on torch a tensor. Output slot −1 reads 0."""
    if backend.name == "torch":
        import torch

        from slimeneat.networks.torch_step import TorchNetworks

        model = TorchNetworks(networks, backend.device)
        recorded = model.respond(torch.as_tensor(rows.inputs, dtype=torch.float32, device=backend.device), settle)
        return recorded.double() * torch.as_tensor(networks.outputs[..., None] >= 0, device=backend.device)
    record = np.zeros((*networks.outputs.shape, *rows.inputs.shape[:2]))
    record_outputs(rows.blocks, settle, *networks[1:], zeroed_rows(networks.slots), record)
    return record.reshape(*networks.outputs.shape, -1)


def predictions(network: Genomes, rows: Rows, settle: int) -> np.ndarray:
    """One whole network's outputs, exactly as its saved file gives them."""
    return responses(compile_genomes(network), rows, settle)[0]

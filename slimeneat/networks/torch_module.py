"""One network as a `torch.nn.Module`."""

import copy

from torch import Tensor, nn

from slimeneat.errors import InputError
from slimeneat.networks.activations import LIMIT
from slimeneat.networks.compiler import compile_genomes
from slimeneat.networks.genomes import Genomes
from slimeneat.networks.torch_step import TorchNetworks


class NetworkModule(nn.Module):
    """A call takes one step, from (..., inputs) to (..., outputs). The parameters are the edges and the biases.

    A network with delayed edges or leaks keeps its state, and that state's gradient, until `reset()`.
    """

    def __init__(self, genome: Genomes) -> None:
        super().__init__()
        self._networks, self._remembers = compile_genomes(genome), genome.remembers()
        self._model = TorchNetworks(self._networks)
        self.weight, self.bias = nn.Parameter(self._model.weight), nn.Parameter(self._model.bias)
        self._state: Tensor | None = None

    def reset(self) -> None:
        self._state = None

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.shape[-1:] != (self._model.inputs,):
            raise InputError(f"expected shape (..., {self._model.inputs}), but got {tuple(inputs.shape)}")
        if self._model.output_slots.device != self.weight.device:
            self._model = TorchNetworks(self._networks, self.weight.device)
        model = copy.copy(self._model)
        rows = inputs.reshape(-1, self._model.inputs).to(self.weight.dtype).clamp(-LIMIT, LIMIT)
        model.weight, model.bias = self.weight, self.bias
        if self._state is not None and self._state.shape[2] != len(rows):
            raise InputError(f"the network holds the state of {self._state.shape[2]} rows; call reset() first")
        values = model.step(model.zeros(len(rows)) if self._state is None else self._state, rows.T[:, None])
        self._state = values if self._remembers else None
        return model.outputs(values)[:, 0].T.reshape(*inputs.shape[:-1], -1)

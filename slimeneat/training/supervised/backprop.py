"""Backprop-NEAT: structure evolves, and the whole population's weights descend together and are inherited."""

import numpy as np
import torch
from torch import Tensor

from slimeneat.compute.device import Backend
from slimeneat.compute.torch_runner import thread_limit
from slimeneat.networks.activations import LIMIT
from slimeneat.networks.compiler import compile_genomes, gene_rows
from slimeneat.networks.genomes import Genomes
from slimeneat.networks.torch_step import TorchNetworks
from slimeneat.training.supervised.responses import responses
from slimeneat.training.supervised.rows import Rows

STEPS, BATCH, LEARNING_RATE = 60, 256, 0.15
# Both shrink as rows are added: the decay by their number, and the noise on the inputs by its root.
DECAY, JITTER = 0.1, 1.0


class Backprop:
    """Descends on `rows`, and gives predictions for `judged`."""

    def __init__(self, rows: Rows, judged: Rows, seed: int, backend: Backend) -> None:
        self._rows, self._judged, self._device, self._rng = rows, judged, backend.device, np.random.default_rng(seed)
        self._threads = backend.threads
        self._inputs = torch.as_tensor(rows.inputs, dtype=torch.float32, device=self._device)
        self._targets = torch.as_tensor(rows.targets, dtype=torch.float32, device=self._device)

    def fit(self, genomes: Genomes) -> tuple[Genomes, np.ndarray]:
        model = TorchNetworks(compile_genomes(genomes), self._device)
        with thread_limit(self._threads):
            self._descend(model)
        refined = genomes.copy()
        for rows, values in zip(gene_rows(genomes), (model.bias, model.weight), strict=True):
            learned = values.numpy(force=True)[rows >= 0]
            refined.genes["weight"][rows[rows >= 0]] = np.nan_to_num(learned).clip(-LIMIT, LIMIT)
        return refined, responses(compile_genomes(refined), self._judged, settle=1)

    def network(self, genome: Genomes) -> Genomes:
        return genome

    def _descend(self, model: TorchNetworks) -> None:
        """Adam treats each weight alone, so summing the networks' losses trains each as if by itself."""
        parameters = [model.weight.requires_grad_(), model.bias.requires_grad_()]
        optimiser = torch.optim.Adam(parameters, weight_decay=DECAY / len(self._rows), fused=True)
        for step in range(STEPS):
            # Rises, so that a fresh optimiser does not undo the parent's work, then falls to settle.
            optimiser.param_groups[0]["lr"] = LEARNING_RATE * min((step + 1) / 10, (STEPS - step) / (STEPS - 10))
            batch = slice(None) if len(self._rows) <= BATCH else self._rng.integers(len(self._rows), size=BATCH)
            inputs = self._inputs[:, batch]
            noise = self._rng.normal(0, JITTER / len(self._rows) ** 0.5, inputs.shape)
            optimiser.zero_grad()
            self._loss(model.respond(inputs + inputs.new_tensor(noise), settle=1), self._targets[:, batch]).backward()
            optimiser.step()

    def _loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        miss = torch.nn.functional.softplus(-2 * outputs * targets) if self._rows.classify else (outputs - targets) ** 2
        return miss.mean(dim=(1, 2)).sum()

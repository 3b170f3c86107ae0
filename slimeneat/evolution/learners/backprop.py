"""Backprop-NEAT: structure evolves, and the whole population's weights descend together and are inherited."""

import numpy as np
import torch
from torch import Tensor

from slimeneat.backends.base import Backend
from slimeneat.backends.torch import thread_limit
from slimeneat.evolution.generation import Generation, Purpose
from slimeneat.evolution.learners import Learner
from slimeneat.networks.compiler import compile_genomes, with_compiled_weights
from slimeneat.networks.genomes import Genomes
from slimeneat.networks.rows import Rows
from slimeneat.networks.torch_networks import TorchNetworks

STEPS, BATCH, LEARNING_RATE = 60, 256, 0.15
# Both shrink as rows are added: the decay by their number, and the noise on the inputs by its root.
DECAY, JITTER = 0.1, 1.0


class Backprop(Learner):
    """Descends on `rows`, and gives errors on `scored_rows`."""

    def __init__(self, rows: Rows, scored_rows: Rows, backend: Backend) -> None:
        self._rows = rows
        self._scored_rows = scored_rows
        self._backend = backend
        self._inputs = torch.as_tensor(rows.inputs, dtype=torch.float32, device=backend.device)
        self._targets = torch.as_tensor(rows.targets, dtype=torch.float32, device=backend.device)
        torch.optim.Adam([torch.zeros(1)])  # the first takes a second of imports, which is not training

    def ask(self, generation: Generation) -> np.ndarray:
        """Train every genome, and return their errors."""
        self.genomes = self.trained(generation.genomes, generation.random(Purpose.TASK))
        networks, rows = compile_genomes(self.genomes), self._scored_rows
        outputs = (rows.outputs(networks.take(np.array([index])), settle=1) for index in range(networks.size))
        return np.concatenate([rows.bounded_error(each) for each in outputs])

    def trained(self, genomes: Genomes, rng: np.random.Generator, steps: int = STEPS) -> Genomes:
        model = TorchNetworks(compile_genomes(genomes), self._backend.device)
        with thread_limit(self._backend.threads):
            self._descend(model, rng, steps)
        return with_compiled_weights(genomes, torch.hstack((model.bias, model.weight)).numpy(force=True))

    def _descend(self, model: TorchNetworks, rng: np.random.Generator, steps: int) -> None:
        """Descend on the sum of the networks' losses, which trains each as if alone: Adam treats weights apart."""
        parameters = [model.weight.requires_grad_(), model.bias.requires_grad_()]
        optimiser = torch.optim.Adam(parameters, weight_decay=DECAY / len(self._rows), fused=True)
        for step in range(steps):
            # Rises, so that a fresh optimiser does not undo the parent's work, then falls to settle.
            optimiser.param_groups[0]["lr"] = LEARNING_RATE * min((step + 1) / 10, (steps - step) / (steps - 10))
            batch = slice(None) if len(self._rows) <= BATCH else rng.integers(len(self._rows), size=BATCH)
            inputs = self._inputs[:, batch]
            noise = rng.normal(0, JITTER / len(self._rows) ** 0.5, inputs.shape)
            optimiser.zero_grad()
            self._loss(model.run(inputs + inputs.new_tensor(noise), settle=1), self._targets[:, batch]).backward()
            optimiser.step()

    def _loss(self, outputs: Tensor, targets: Tensor) -> Tensor:
        miss = torch.nn.functional.softplus(-2 * outputs * targets) if self._rows.classify else (outputs - targets) ** 2
        return miss.mean(dim=(1, 2)).sum()

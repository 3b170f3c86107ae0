"""Log a run to TensorBoard: python examples/tensorboard_log.py [GENERATIONS], and then: tensorboard --logdir logs"""

import sys

from torch.utils.tensorboard import SummaryWriter

import slimeneat


def log(run):
    for name, value in run.metrics._asdict().items():
        if value is not None:
            writer.add_scalar(name, value, run.generations)


with SummaryWriter("logs") as writer:
    run = slimeneat.train(generations=int(sys.argv[1]) if len(sys.argv) > 1 else 500, callback=log)
print(slimeneat.evaluate(run.network))

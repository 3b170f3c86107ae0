"""The policy step: before it is judged, a generation practises, and its children inherit what it learnt."""

import numpy as np

from slimeneat.compute.lanes import WIDTH, block_count, to_blocks
from slimeneat.game.blocks import joined, line_up
from slimeneat.game.players import NEVER, Controls, Players
from slimeneat.game.practice import STRETCH, Practice, Rewards
from slimeneat.game.serves import Stream, serve_table
from slimeneat.networks.genomes import Genomes, target_of
from slimeneat.training.evolution.descent import Adam
from slimeneat.training.evolution.founders import fan_in_spread, skeleton
from slimeneat.training.evolution.settings import NetworkSettings
from slimeneat.training.volleyball.config import Config

_FIRST_OUTPUT_SPREAD = 0.1  # a new critic should expect about nothing


def new_critic(inputs: int, config: Config, rng: np.random.Generator) -> Genomes:
    shape = NetworkSettings(hidden=config.policy_step.critic, activations=["relu"], output_activation="identity")
    critic = skeleton(inputs, 1, shape)
    scale = np.where(target_of(critic.genes["innovation"]) == inputs, _FIRST_OUTPUT_SPREAD, 1)
    critic.genes["weight"] = rng.normal(0, scale * fan_in_spread(critic))
    return critic


def practise(
    players: Players,
    critic: Genomes,
    opponents: list[Players],
    config: Config,
    number: int,
    rng: np.random.Generator,
    threads: int | None,
) -> tuple[Genomes, Genomes, int]:
    """Returns generation `number`'s genomes and the critic with new weights, and the steps played."""
    settings, blocks = config.policy_step, len(players) * block_count(config.policy_step.games)
    rivals = rng.permutation(max(blocks, len(opponents)))[:blocks] % len(opponents)
    pairings = np.column_stack((np.arange(blocks) * len(players) // blocks, rivals))
    practice = Practice(joined([line_up(opponent) for opponent in opponents]), pairings, config.rules, rng)
    lineups = line_up(players), line_up(Players(critic, Controls(players.controls.features, (NEVER,) * 3)))
    optimisers = Adam(players.genomes), Adam(critic)
    rate = settings.rate * config.pace(number)
    rewards = Rewards(config.loss_weight(number), settings.discount, settings.trace)
    for update in range(number * settings.updates, (number + 1) * settings.updates):
        serves = serve_table(config.seed, (update * blocks) * WIDTH + np.arange(blocks * WIDTH), Stream.PRACTICE)
        gradients = practice.stretch(*lineups, to_blocks(serves.reshape(len(serves), -1)), rewards, threads)
        for lineup, optimiser, gradient in zip(lineups, optimisers, gradients, strict=True):
            optimiser.ascend(gradient.reshape(len(lineup.plans), -1, lineup.parameters).sum(axis=1), rate)
            optimiser.write_to(lineup.nodes, lineup.edges)
        practice.drill(settings.drills)
    return optimisers[0].genomes(), optimisers[1].genomes(), settings.updates * blocks * WIDTH * STRETCH

"""An agent's file: a network file whose `player` section names its features and controls."""

from typing import Any, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from slimeneat.errors import InputError, check_choice
from slimeneat.files import Model, validate
from slimeneat.game.features import OBSERVATIONS, STATE, check_features
from slimeneat.game.players import NEVER, Controls, Players, Trigger
from slimeneat.game.rules import Buttons, Rules
from slimeneat.networks.activations import SIGMOID
from slimeneat.networks.files import Weight, document_from_genome, genome_from_document
from slimeneat.networks.genomes import Genomes


class Button(Model):
    output: int = Field(ge=0)
    above: Weight | None = None
    below: Weight | None = None

    @model_validator(mode="after")
    def _has_one_bound(self) -> Self:
        if (self.above is None) == (self.below is None):
            raise ValueError("needs exactly one of 'above' and 'below'")
        return self

    def trigger(self) -> Trigger:
        return Trigger(self.output, 1 if self.below is None else -1, self.above or self.below or 0.0)


class PlayerSection(Model):
    features: list[str] = Field(default=list(STATE))
    forward: Button | None = Button(output=0, above=0)
    backward: Button | None = Button(output=1, above=0)
    jump: Button | None = Button(output=2, above=0)
    rules: Rules | None = None

    _known_features = field_validator("features")(check_features)


def player_from_document(
    document: dict[str, Any], origin: object, observation: str | None = None, threshold: float | None = None
) -> Players:
    """The last two stand in for a `player` section that the document lacks."""
    genome, given = genome_from_document(document, origin), document.get("player")
    if given is None:
        layered = "layers" in document
        if genome.outputs != len(Buttons._fields) or (not layered and (document.get("model") or document.get("env"))):
            raise InputError(f"{origin} is a network but not a volleyball player: it has no 'player' section")
        if not observation and genome.inputs != len(STATE):
            cure = f"a 'player' section or --observation names its {genome.inputs} inputs"
            raise InputError(f"{origin} is not a volleyball player until {cure}")
        given = _assumed_section(genome, layered, observation, threshold)
    section = validate(PlayerSection, given, f"{origin}: player")
    triggers = tuple(
        button.trigger() if button else NEVER for button in (section.forward, section.backward, section.jump)
    )
    if len(section.features) != genome.inputs:
        raise InputError(
            f"{origin}: the network has {genome.inputs} inputs, but is fed {len(section.features)} features"
        )
    if (last := max(trigger.output for trigger in triggers)) >= genome.outputs:
        raise InputError(f"{origin}: a button reads output {last}, but the outputs are 0 to {genome.outputs - 1}")
    return Players(genome, Controls(tuple(section.features), triggers), section.rules)


def _assumed_section(
    genome: Genomes, layered: bool, observation: str | None, threshold: float | None
) -> dict[str, Any]:
    check_choice("observation", observation or "state", OBSERVATIONS)
    # A sigmoid is always above 0, though for layered files that is the documented rule.
    is_sigmoid = genome.genes["activation"][genome.node_mask & ~genome.hidden_mask] == SIGMOID
    bounds = np.where(is_sigmoid & (not layered), 0.5, 0.0).tolist() if threshold is None else [threshold] * 3
    buttons = {name: {"output": output, "above": bounds[output]} for output, name in enumerate(Buttons._fields)}
    return {"features": list(OBSERVATIONS[observation or "state"]), **buttons}


def document_from_player(player: Players) -> dict[str, Any]:
    section: dict[str, Any] = {"features": list(player.controls.features)}
    for name, (output, sign, threshold) in zip(Buttons._fields, player.controls.triggers, strict=True):
        section[name] = {"output": output, "above" if sign > 0 else "below": threshold} if sign else None
    if player.rules:
        section["rules"] = player.rules
    return {**document_from_genome(player.genomes), "player": section}

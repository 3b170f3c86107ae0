"""An agent's file: a network file whose `player` section names its features and controls."""

from typing import Any, Self

from pydantic import Field, field_validator, model_validator

from slimeneat.errors import InputError
from slimeneat.files import Model, validate
from slimeneat.game.features import STATE, check_features
from slimeneat.game.players import NEVER, Controls, Players, Trigger
from slimeneat.game.rules import Buttons
from slimeneat.networks.files import Weight, document_from_genome, genome_from_document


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

    _known_features = field_validator("features")(check_features)


def player_from_document(document: dict[str, Any], origin: object) -> Players:
    genome = genome_from_document(document, origin)
    if document.get("player") is None and ("layers" not in document or genome.outputs != len(Buttons._fields)):
        raise InputError(f"{origin} is a network but not a volleyball player: it has no 'player' section")
    section = validate(PlayerSection, document.get("player") or {}, f"{origin}: player")
    triggers = tuple(
        button.trigger() if button else NEVER for button in (section.forward, section.backward, section.jump)
    )
    if len(section.features) != genome.inputs:
        raise InputError(
            f"{origin}: the network has {genome.inputs} inputs, but is fed {len(section.features)} features"
        )
    if (last := max(trigger.output for trigger in triggers)) >= genome.outputs:
        raise InputError(f"{origin}: a button reads output {last}, but the outputs are 0 to {genome.outputs - 1}")
    return Players(genome, Controls(tuple(section.features), triggers))


def document_from_player(player: Players) -> dict[str, Any]:
    section: dict[str, Any] = {"features": list(player.controls.features)}
    for name, (output, sign, threshold) in zip(Buttons._fields, player.controls.triggers, strict=True):
        section[name] = {"output": output, "above" if sign > 0 else "below": threshold} if sign else None
    return {**document_from_genome(player.genomes), "player": section}

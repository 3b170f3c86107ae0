"""A network's diagram, lit by its activations."""

import functools

import numpy as np
import pygame

from slimeneat.networks.diagram import Diagram

BACKGROUND, TEXT = (20, 26, 31), (190, 196, 202)
_POSITIVE, _NEGATIVE, _REST = np.array([255, 176, 46]), np.array([70, 160, 255]), np.array([52, 60, 68])
_FAINT_EDGES, _LIT_EDGES = 1000, 30
_SHADES = 24  # of each sign; a node is a ready-made disc, since drawing a smooth circle is slow


@functools.lru_cache(maxsize=256)
def label(text: str, size: int, colour: tuple[int, int, int] = TEXT) -> pygame.Surface:
    return _font(max(size, 8)).render("".join(filter(str.isprintable, text)) or " ", True, colour)


@functools.lru_cache(maxsize=16)
def _font(size: int) -> pygame.Font:
    pygame.font.init()
    return pygame.Font(size=size)


def _tint(values: np.ndarray, rest: np.ndarray) -> list[list[int]]:
    """From `rest` at 0 to amber at +1 and blue at −1."""
    full = np.where(values[:, None] > 0, _POSITIVE, _NEGATIVE)
    return (rest + (full - rest) * np.abs(values).clip(0, 1)[:, None]).astype(int).tolist()


class Panel:
    """What never changes is drawn once. A frame adds the nodes and the edges that carry the most signal."""

    def __init__(self, network: Diagram, size: tuple[int, int]) -> None:
        width, height = size
        self.network, self.size = network, size
        crowd = np.unique(network.position[:, 0], return_counts=True)[1].max()
        self._radius = float(np.clip(0.4 * height / crowd, 2, height / 30))
        self._points = (network.position * [0.72 * width, 0.94 * height] + [0.16 * width, 0.03 * height]).tolist()
        reach = int(self._radius) + 1
        self._corners = (np.round(self._points) - reach).tolist()
        self._discs = [pygame.Surface((2 * reach + 1,) * 2, pygame.SRCALPHA) for _ in range(2 * _SHADES + 1)]
        for disc, colour in zip(self._discs, _tint(np.linspace(-1, 1, len(self._discs)), _REST), strict=True):
            disc.fill((*colour, 0))
            pygame.draw.aacircle(disc, colour, (reach, reach), self._radius)

        self._backdrop = pygame.Surface(size)
        self._backdrop.fill(BACKGROUND)
        strength = network.weight / np.abs(network.weight).max(initial=1e-9)
        self._draw_edges(
            self._backdrop, np.arange(len(strength))[-_FAINT_EDGES:], 0.14 * np.sign(strength) + 0.2 * strength
        )
        text_size, gap = int(min(1.25 * height / network.inputs, height / 12)), self._radius + 6
        for node in (*range(network.inputs), *network.outputs):
            (x, y), name = self._points[node], label(network.labels[node], text_size)
            place = (
                name.get_rect(midright=(x - gap, y)) if node < network.inputs else name.get_rect(midleft=(x + gap, y))
            )
            self._backdrop.blit(name, place)

    def paint(self, surface: pygame.Surface, activations: np.ndarray) -> None:
        surface.blit(self._backdrop)
        signal = self.network.weight * activations[self.network.source]
        signal /= np.abs(signal).max(initial=1e-9)
        lit = np.abs(signal).argsort()[-_LIT_EDGES:]
        self._draw_edges(surface, lit[signal[lit] != 0], 0.25 * np.sign(signal) + 0.65 * signal)
        shades = (activations[: len(self._points)].clip(-1, 1) * _SHADES + _SHADES).round().astype(int).tolist()
        surface.fblits([(self._discs[shade], corner) for shade, corner in zip(shades, self._corners, strict=True)])

    def _draw_edges(self, surface: pygame.Surface, edges: np.ndarray, brightness: np.ndarray) -> None:
        ends = self.network.source[edges].tolist(), self.network.target[edges].tolist()
        for source, target, colour in zip(*ends, _tint(brightness[edges], np.array(BACKGROUND)), strict=True):
            pygame.draw.aaline(surface, colour, self._points[source], self._points[target])

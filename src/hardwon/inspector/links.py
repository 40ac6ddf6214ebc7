"""The history graph around a step, laid out as arcs over a row of steps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from hardwon.records import Step

if TYPE_CHECKING:
    from hardwon.memories.history.recall.graph import Edge

BEFORE, AFTER = 24, 8  # steps
WIDTH, HEIGHT = 380, 150
_MARGIN, _RISE = 6, 58


class Drawing(NamedTuple):
    nodes: list[tuple[Step, float]]  # each with its x
    arcs: list[tuple[Edge, str]]  # each with its path
    neighbours: list[tuple[Step, list[Edge]]]  # of the step, the likeliest first


def draw(steps: Sequence[Step], edges: Sequence[Edge], index: int) -> Drawing:
    """`steps` are consecutive. Edges of text go above the row, and those of signals below."""
    first, gap = steps[0].index, (WIDTH - 2 * _MARGIN) / len(steps)
    x = {step.index: round(_MARGIN + (step.index - first + 0.5) * gap, 1) for step in steps}
    links = sorted(edges, key=lambda link: -link.chance)
    near: dict[int, list[Edge]] = {}
    for link in links:
        if index in link[:2]:
            near.setdefault(link.earlier + link.later - index, []).append(link)

    def path(link: Edge) -> str:
        left, right = x[link.earlier], x[link.later]
        rise = _RISE * ((right - left) / WIDTH) ** 0.5
        above = int(link.modality == "text")
        return f"M{left} {HEIGHT // 2}A{(right - left) / 2:.1f} {rise:.1f} 0 0 {above} {right} {HEIGHT // 2}"

    return Drawing(
        [(step, x[step.index]) for step in steps],
        [(link, path(link)) for link in sorted(links, key=lambda link: index in link[:2])],
        [(steps[other - first], each) for other, each in near.items()],
    )

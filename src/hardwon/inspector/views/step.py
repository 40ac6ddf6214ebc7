"""One step in full: why memory spoke or kept silent, what it knew then, and the history around it."""

from __future__ import annotations

import json

from fastapi import Response

from hardwon.admin.browsing import sources
from hardwon.admin.browsing.episodes import Timeline
from hardwon.errors import ConfigError, EmbedderError, NotFoundError
from hardwon.inspector import links
from hardwon.inspector.views.timeline import find
from hardwon.inspector.visit import Visit
from hardwon.records import ToolCall


def step(visit: Visit) -> Response:
    index, timeline = visit.number("n"), find(visit)
    if index > timeline.info.steps:
        raise NotFoundError(f"the episode has only {timeline.info.steps:,} steps: choose one of them")
    [moment], notes = timeline.moments([index]), timeline.notes(index)
    try:
        graph, fault = _graph(timeline, index) if moment.step else None, None
    except (ConfigError, EmbedderError) as error:  # the rest of the page needs no ranker
        graph, fault = None, str(error)
    call = moment.step and moment.step.action
    return visit.show(
        "step.html",
        info=timeline.info,
        moment=moment,
        arguments=json.dumps(call.arguments, indent=2, ensure_ascii=False)
        if isinstance(call, ToolCall)
        else "",
        cited=[sources.explain(visit.memory, decision.entries) for decision in moment.decisions],
        strategies=[note for note in notes if note.kind == "strategy"],
        bank=[note for note in notes if note.kind != "strategy"],
        graph=graph,
        graph_fault=fault,
        links=links,
    )


def _graph(timeline: Timeline, index: int) -> links.Drawing | None:
    near = range(max(0, index - links.BEFORE), min(timeline.info.steps, index + links.AFTER + 1))
    edges = timeline.edges(near)
    return None if edges is None else links.draw(timeline.steps(near.start, near.stop), edges, index)


def feedback(visit: Visit) -> Response:
    visit.memory.feedback(visit.text("hint"), ok=visit.choice("it", ("helped", "failed")) == "helped")
    return visit.leave("noted", "episodes")

"""The list of episodes, with its search and filters."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import NamedTuple

from fastapi import Response

from hardwon.inspector import wording
from hardwon.inspector.visit import PAGE, Page, Visit
from hardwon.records import EpisodeInfo, Status, Step
from hardwon.search.passages import shown_by, signals_of
from hardwon.store import Transaction
from hardwon.store.browsing import LAST
from hardwon.text.words import terms

_OUTCOMES = {
    "": "Any outcome",
    "succeeded": "Succeeded",
    "failed": "Failed",
    "running": "Running",
    "unknown": "No outcome",
}
_STATUSES = {
    "": "Whatever memory did",
    "spoke": "Memory spoke",
    "withheld": "Withheld",
    "failed": "Memory failed",
}
_MOST_TERMS = 16
_MATCHES = 400  # read for one page
_EXCERPTS = 2  # of an episode
_AROUND = 45  # characters


class _Row(NamedTuple):
    info: EpisodeInfo
    statuses: Sequence[Status]
    excerpts: Sequence[tuple[int, tuple[str, str, str]]]
    more: bool  # other steps match too


def episodes(visit: Visit) -> Response:
    filters = visit.choice("outcome", _OUTCOMES), visit.choice("memory", _STATUSES)
    query, before = visit.text("q").strip(), visit.number("before", LAST, LAST)
    with visit.read() as tx:
        if query:
            found, following = _search(visit, tx, filters, before)
        else:
            refs = tx.browsing.episodes(visit.scope, *filters, before, PAGE + 1)
            found = {ref: [] for ref in refs[:PAGE]}
            following = visit.again(before=refs[PAGE - 1]) if refs[PAGE:] else None
        rows = [_row(tx, ref, steps, query) for ref, steps in found.items()]
    first = visit.again(before=None, skip=None) if before != LAST else None
    return visit.show(
        "episodes.html", page=Page(rows, first, following), outcomes=_OUTCOMES, statuses=_STATUSES
    )


def wanted(query: str) -> list[str]:
    return list(dict.fromkeys(terms(query)))[:_MOST_TERMS]


def _search(
    visit: Visit, tx: Transaction, filters: tuple[str, str], before: int
) -> tuple[dict[int, list[int]], str | None]:
    """The matching steps of each episode, and the link to the next page."""
    query, skip = visit.text("q").strip(), visit.number("skip", most=LAST)
    named = tx.episodes.find(visit.scope, query) if before == LAST and not any(filters) else None
    found: dict[int, list[int]] = {named.ref: []} if named else {}
    matches = tx.browsing.matches(visit.scope, wanted(query), *filters, before, skip, _MATCHES)
    for n, (passage, episode, step) in enumerate(matches, 1):
        if n == _MATCHES or (episode not in found and len(found) == PAGE):
            # The next page leaves out the rest of the last episode, which might fill it.
            return found, visit.again(before=passage + 1, skip=next(reversed(found)))
        found.setdefault(episode, []).extend([] if step is None else [step])
    return found, None


def _row(tx: Transaction, ref: int, steps: Sequence[int], query: str) -> _Row:
    episode = tx.episodes.get(ref)
    assert episode is not None
    excerpts = [(n, _excerpt(step, query)) for n, step in tx.episodes.chosen(ref, steps[:_EXCERPTS]).items()]
    return _Row(episode.info, tx.browsing.statuses(ref), excerpts, len(steps) > _EXCERPTS)


def _excerpt(step: Step, query: str) -> tuple[str, str, str]:
    """The query's first word, with what comes before and after it. It may have matched only by its stem."""
    text = f"{signals_of(step)}\n{shown_by(step)}"
    if (found := re.search(re.escape(query.split()[0]), text, re.IGNORECASE)) is None:
        return wording.line(text, 2 * _AROUND), "", ""
    start, stop = max(0, found.start() - _AROUND), found.end() + _AROUND
    before, after = (
        re.sub(r"\s+", " ", part) for part in (text[start : found.start()], text[found.end() : stop])
    )
    return "…" * (start > 0) + before, found[0], after + "…" * (stop < len(text))

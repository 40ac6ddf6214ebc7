"""`memory.erase`: remove something, all that was derived from it, and the bytes that held it."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import UTC, datetime
from functools import cache
from json import JSONDecodeError

from hardwon.advisors.experience.remedies import load_fix
from hardwon.engine import Engine, intake
from hardwon.errors import InvalidInputError
from hardwon.facts import changes, checks
from hardwon.search.passages import index_terms, step_terms
from hardwon.store import Transaction
from hardwon.store.audit import NO_SCOPE, Erased, ErasureNote
from hardwon.store.episodes import StoredEpisode

_QUOTED = re.compile(r"(`+)(.+?)\1")


def erase(engine: Engine, scope: str, episode: str | None, key: str | None, everything: bool) -> bool:
    if (episode is not None) + (key is not None) + intake.flag("everything", everything) != 1:
        raise InvalidInputError("erase takes exactly one of episode=, key= and everything=True")
    with engine.store.write() as tx:
        what: Erased
        if episode is not None:
            what, found = "episode", _episode(tx, scope, intake.name("an episode's id", episode))
        elif key is not None:
            what, found = "key", changes.erase(tx, scope, checks.key(key))
        else:
            what, found = "scope", tx.audit.clear(scope) | tx.erasure.scope(scope)
        if found:
            tx.audit.note(ErasureNote(NO_SCOPE if everything else scope, what, datetime.now(UTC)))
            tx.erasure.model_errors()
        tx.meta.revise()
    # Also when nothing was found, so that erasing again completes an erasure that was interrupted.
    engine.drop_caches()
    engine.store.database.scrub()
    return found


def _episode(tx: Transaction, scope: str, id: str) -> bool:
    keys = tx.fact_log.keys(scope, source=id)
    for key in keys:
        changes.erase(tx, scope, key, episode=id)
    episode = tx.episodes.find(scope, id)
    if episode is None:  # it may have been pruned, and later hints still quote it
        return tx.erasure.citations_of_episode(scope, id) or bool(keys)
    words = set(index_terms(episode.info.task, episode.info.observation))
    for index in range(episode.info.steps):
        with suppress(JSONDecodeError):  # erasing is the way to be rid of a damaged row
            words.update(*map(step_terms, tx.episodes.steps(episode.ref, index, index + 1)))
    lessons = tx.erasure.episode(episode.ref, scope)
    tx.erasure.citations_of_episode(scope, id)
    for lesson in lessons:
        cue_afresh(tx, lesson)
    _drop_quotations(tx, episode, words)
    return True


def cue_afresh(tx: Transaction, lesson: int) -> None:
    """A fix is filed under the words of the first run that taught it, which may be the one that is gone."""
    [evidence] = tx.lessons.evidence(lesson, 1)
    if evidence.remedy:
        tx.lessons.refile(lesson, load_fix(tx, evidence)[1].cue)


def _drop_quotations(tx: Transaction, erased: StoredEpisode, words: set[str]) -> None:
    """A hint cites only its best sources, so it may quote a run that it does not name."""
    scope = erased.info.scope

    @cache
    def was_only_there(word: str) -> bool:
        return word in words and not tx.passages.match([scope], [word], 1)

    tx.erasure.decisions(
        {
            decision
            for decision, text in tx.erasure.hints_since(scope, erased.info.started_at)
            if any(map(was_only_there, index_terms(*(quoted for _, quoted in _QUOTED.findall(text)))))
        }
    )

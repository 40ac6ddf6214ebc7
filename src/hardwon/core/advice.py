"""One round of advice: propose, gate, log."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, get_args

from hardwon.classes import NamedTuple, replace
from hardwon.core import gate, lulls
from hardwon.core.engine import Engine
from hardwon.core.holdout import Holdout
from hardwon.errors import HardwonError, InvalidInputError
from hardwon.memories import Advisor, allowed, kinds, standing, stands
from hardwon.records import FactState, Guidance, Hint, Situation, Source, Status, StepSource
from hardwon.store import Transaction
from hardwon.store.episodes import StoredEpisode
from hardwon.store.ledger import Decision, Entry, id_of
from hardwon.text import actions, validation
from hardwon.text.logs import Log
from hardwon.text.quoting import printable, shorten
from hardwon.text.redact import redact
from hardwon.text.words import count_tokens, digest

_log = Log()


class Answer(NamedTuple):
    guidance: Guidance
    decision: Decision | None = None  # what was logged; None if the question was asked before, or failed


def advise(engine: Engine, episode: StoredEpisode, situation: Situation, deadline: float | None) -> Answer:
    started = time.perf_counter()
    step, compactions, request = len(situation.steps), episode.compactions, _request(episode, situation)
    with engine.store.read() as tx:
        if answer := _standing_answer(tx, episode, situation, request):
            return Answer(answer)

    proposals, faults = _propose(engine, situation, deadline)

    with engine.store.write(situation.scopes) as tx:
        if answer := _standing_answer(tx, episode, situation, request):  # another caller was quicker
            return Answer(answer)
        # Nothing is said, or written, that rests on what was revoked or erased in the meantime.
        stated = standing(tx, [source for _, hint in proposals for source in hint.sources], situation.scopes)
        proposals = [pair for pair in proposals if all(source in stated for source in pair[1].sources)]
        heard = gate.Heard(
            tx.ledger.said(episode.ref, compactions, [hint.id for _, hint in proposals]),
            tx.ledger.said_since(episode.ref, compactions, step - engine.config.cooldown),
            _quiet(tx, situation, proposals),
        )
        holdout = Holdout(tx, episode, engine.config)
        ruling = _rule(engine, proposals, situation, heard, holdout.withholds)
        status, reason = _with_faults(ruling, faults)
        guidance = _guidance(status, reason, ruling.entries)
        now = datetime.now(UTC)
        decision = Decision(
            step=step,
            compactions=compactions,
            request=request,
            draft=situation.draft,
            status=status,
            reason=reason,
            tokens=count_tokens(guidance.text),
            seconds=time.perf_counter() - started,
            at=now,
            entries=tuple(replace(entry, age=_age(tx, entry.hint, stated, now)) for entry in ruling.entries),
        )
        tx.ledger.add(episode.ref, decision)
        meant = {hint.id: hint for _, hint in proposals} if engine.config.placebo else {}
        entries = tuple(replace(e, hint=meant.get(e.hint.id, e.hint)) for e in decision.entries)
        for memory in engine.memories.values():  # each knows its hints by their own words, not by filler
            memory.decided(tx, episode, replace(decision, entries=entries))
        if engine.takes_lulls:
            lulls.begin(tx, engine.memories, episode.ref, situation, decision)
    return Answer(guidance, decision)


def preview(engine: Engine, situation: Situation) -> Guidance:
    ruling = rehearse(engine, situation)
    return _guidance(ruling.status, ruling.reason, ruling.entries)


def rehearse(engine: Engine, situation: Situation) -> gate.Ruling:
    """The verdict on every hint, for a situation that is no episode's. Nothing is written."""
    proposals, faults = _propose(engine, situation, None)
    with engine.store.read() as tx:
        heard = gate.Heard(quiet=_quiet(tx, situation, proposals))
    ruling = _rule(engine, proposals, situation, heard, lambda advisor, hint: False)
    return gate.Ruling(*_with_faults(ruling, faults), ruling.entries)


def describe(error: BaseException) -> str:
    """A fault as one line, without the secrets that an exception may carry."""
    message = str(error) if isinstance(error, HardwonError) else f"{type(error).__name__}: {error}"
    return printable(shorten(redact(message), 400))


def _propose(
    engine: Engine, situation: Situation, deadline: float | None
) -> tuple[list[tuple[str, Hint]], list[str]]:
    """Ask every advisor. One that fails or is late costs only the hints that it has yet to give."""
    advisors = engine.advisors()
    given: list[list[Hint]] = [[] for _ in advisors]
    endings: list[str | None] = ["timed out"] * len(advisors)

    def ask(n: int, advisor: Advisor) -> None:
        try:
            for hint in advisor.propose(situation):
                given[n].append(_checked(engine, advisor, hint, situation))
            endings[n] = None
        except Exception as error:  # noqa: BLE001 - memory never breaks the agent
            endings[n] = describe(error)

    if deadline is None:
        for n, advisor in enumerate(advisors):
            ask(n, advisor)
    else:
        threads = [threading.Thread(target=ask, args=pair, daemon=True) for pair in enumerate(advisors)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(max(0.0, deadline - time.monotonic()))

    proposals, faults = [], []
    for advisor, fault, hints in zip(advisors, list(endings), given, strict=True):
        proposals += [(advisor.name, hint) for hint in list(hints)]  # a late advisor may still be adding
        if fault is not None:
            faults.append(f"advisor {advisor.name}: {fault}")
            _log.warning("%s", faults[-1])
    if proposals:
        with engine.store.read() as tx:
            kept = set(map(id, allowed(tx, [hint for _, hint in proposals], situation)))
        proposals = [pair for pair in proposals if id(pair[1]) in kept]
    return proposals, faults


def _quiet(tx: Transaction, situation: Situation, proposals: Sequence[tuple[str, Hint]]) -> set[str]:
    if not proposals:
        return set()
    from hardwon.core.accuracy import quiet_hints

    return quiet_hints(tx, situation, [hint for _, hint in proposals])


def _rule(
    engine: Engine,
    proposals: Sequence[tuple[str, Hint]],
    situation: Situation,
    heard: gate.Heard,
    withholds: Callable[[str, Hint], bool],
) -> gate.Ruling:
    budgets = {name: own for name, each in engine.memories.items() if (own := each.own_budget()) is not None}
    ruling = gate.decide(proposals, situation, heard, engine.config, budgets, withholds)
    if engine.config.placebo:
        from hardwon.core.placebo import blank

        return ruling._replace(entries=tuple(map(blank, ruling.entries)))
    return ruling


def _checked(engine: Engine, advisor: Advisor, hint: Hint, situation: Situation) -> Hint:
    if not isinstance(hint, Hint):
        raise InvalidInputError(f"propose must return Hints, not a {type(hint).__name__}")
    if not all(isinstance(part, tuple | list) for part in (hint.sources, hint.actions)):
        raise InvalidInputError("a hint's sources and actions must be tuples")
    if not 0 <= hint.score <= 1:
        raise InvalidInputError(f"a hint's score must be from 0 to 1, not {hint.score}")
    limit, scope = engine.config.max_text_chars, situation.scopes[0]
    return Hint(
        id=id_of(hint, advisor.name, situation),
        kind=validation.name("a hint's kind", hint.kind),
        text=validation.text("a hint's text", hint.text, limit, required=True),
        sources=tuple(_checked_source(source, scope) for source in hint.sources),
        actions=tuple(validation.action("a hint's action", action, limit) for action in hint.actions),
        score=float(hint.score),
    )


def _checked_source(source: object, scope: str) -> Source:
    """What the ledger could not store would cost every advisor its hints."""
    if not isinstance(source, Source):
        raise InvalidInputError(
            f"a hint's source must be a StepSource, FactSource or ItemSource, not a {type(source).__name__}"
        )
    fields: dict[str, Any] = {name: getattr(source, name) for name in source.__match_args__}
    fields["scope"] = source.scope or scope
    for name, value in fields.items():
        if name == "step":
            fields[name] = validation.count("a source's step", value)
        elif name == "state" and value not in get_args(FactState):
            raise InvalidInputError(f"a source's state must be one of {', '.join(get_args(FactState))}")
        elif name == "episode":
            if not isinstance(value, str):  # empty in a preview, which has no episode
                raise InvalidInputError("a source's episode must be an episode's id")
        elif (name, value) != ("lesson", None):
            fields[name] = validation.name(f"a source's {name}", value)
    return type(source)(**fields)


def _request(episode: StoredEpisode, situation: Situation) -> str:
    draft = None if situation.draft is None else actions.identity(situation.draft)
    choices = (
        None if situation.choices is None else [actions.identity(choice) for choice in situation.choices]
    )
    # Completing a partial step adds no step, yet it changes the question.
    return digest(
        repr(draft), choices, situation.finishing, situation.refresh, situation.scopes, episode.rewrites
    )


def _standing_answer(
    tx: Transaction, episode: StoredEpisode, situation: Situation, request: str
) -> Guidance | None:
    decision = tx.ledger.answer(episode.ref, len(situation.steps), episode.compactions, request)
    if decision is None:
        return None
    guidance = _guidance(decision.status, decision.reason, decision.entries)
    if guidance.hints and any(kind.outdates(tx, guidance.hints, situation, decision.at) for kind in kinds()):
        return None
    if len(allowed(tx, guidance.hints, situation)) < len(guidance.hints):
        return None
    cited = [source for hint in guidance.hints for source in hint.sources]
    return guidance if stands(tx, cited, situation.scopes) else None


def _with_faults(ruling: gate.Ruling, faults: Sequence[str]) -> tuple[Status, str]:
    """A fault must not pass for silence, nor silence the advisors that worked."""
    if not faults:
        return ruling.status, ruling.reason
    return ("failed" if ruling.status == "silent" else ruling.status), "; ".join(faults)


def _guidance(status: Status, reason: str, entries: Sequence[Entry]) -> Guidance:
    shown = tuple(entry.hint for entry in entries if entry.verdict == "shown")
    return Guidance(status, reason, gate.render(shown), shown, any(hint.holds for hint in shown))


def _age(
    tx: Transaction, hint: Hint, stated: Mapping[Source, datetime | None], now: datetime
) -> float | None:
    def time_of(source: Source) -> datetime | None:
        if isinstance(source, StepSource):
            return tx.episodes.time_of_step(source.scope or "", source.episode, source.step)
        return stated.get(source)

    newest = max(filter(None, map(time_of, hint.sources)), default=None)
    return None if newest is None else (now - newest).total_seconds()

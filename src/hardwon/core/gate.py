"""The gate alone decides what is said. Silence is its default."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence, Set

from hardwon.classes import NamedTuple
from hardwon.config import Config
from hardwon.records import HELD, RULE, RULE_NOTE, Action, Hint, Situation, Status
from hardwon.store.ledger import Entry, Verdict
from hardwon.text import actions
from hardwon.text.quoting import enclose, enclose_rules, quote
from hardwon.text.redact import redact
from hardwon.text.words import count_tokens

# Exempt from the cooldown: a model writes them when their own trigger fires, and they are paid for by then.
_SELF_PACED = {"strategy", "reminder"}
_WHY_SILENT: dict[Verdict, str] = {
    "unsourced": "the best hint cites nothing",
    "irrelevant": "no hint is relevant enough",
    "repeat": "it has been said already",
    "quiet": "hints like it have mostly been wrong here",
    "cooldown": "cooling down after a hint that was not followed",
    "budget": "the best hint is over the token budget",
}


class Heard(NamedTuple):
    """What the agent has been told since its context was last cut, and what has lost its trust."""

    ids: Set[str] = frozenset()
    recent: Sequence[tuple[int, str, tuple[Action, ...]]] = ()  # step, kind and actions
    quiet: Set[str] = frozenset()  # ids of hints whose like have mostly been wrong


class Ruling(NamedTuple):
    status: Status
    reason: str
    entries: tuple[Entry, ...]


def decide(
    proposals: Sequence[tuple[str, Hint]],
    situation: Situation,
    heard: Heard,
    config: Config,
    budgets: Mapping[str, int],
    withholds: Callable[[str, Hint], bool] = lambda advisor, hint: False,
) -> Ruling:
    """Give each (advisor, hint) a verdict, the most relevant first. `budgets` are by advisor."""
    resting = _resting_kinds(situation, heard)
    said = set() if situation.refresh else set(heard.ids)
    passed: dict[str | None, list[Hint]] = {}  # by budget
    roomy = {  # a brief is dozens of hints, which need not be measured one by one
        name
        for name, budget in budgets.items()
        if count_tokens(render([hint for by, hint in proposals if by == name and hint.sources])) <= budget
    }
    entries = []
    for advisor, hint in sorted(proposals, key=lambda proposal: -proposal[1].score):
        verdict: Verdict
        own = advisor if advisor in budgets else None
        own = HELD if hint.holds else own  # no budget may drop it, and it uses up none
        beside = [*passed.get(own, ()), hint]
        if not hint.sources:
            verdict = "unsourced"
        elif hint.score < config.min_relevance:
            verdict = "irrelevant"
        elif hint.id in said or _was_foretold(hint, situation, heard):
            verdict = "repeat"
        elif hint.id in heard.quiet:
            verdict = "quiet"
        elif hint.kind in resting and not own:
            verdict = "cooldown"
        elif not (hint.holds or own in roomy) and count_tokens(render(beside)) > budgets.get(
            advisor, config.token_budget
        ):
            verdict = "budget"
        else:
            verdict = "withheld" if withholds(advisor, hint) else "shown"
            passed[own] = beside
            said.add(hint.id)
        entries.append(Entry(advisor, hint, verdict))

    if not passed:
        return Ruling(
            "silent", _WHY_SILENT[entries[0].verdict] if entries else "nothing fits", tuple(entries)
        )
    if all(entry.verdict != "shown" for entry in entries):
        return Ruling("withheld", "it is held out for comparison", tuple(entries))
    return Ruling("spoke", "", tuple(entries))


def render(hints: Sequence[Hint]) -> str:
    """The user's rules come first, and outrank the rest."""
    rules = [
        (getattr(hint.sources[0], "id", ""), hint.text)
        for hint in hints
        if hint.kind == RULE and not hint.holds
    ]
    notes = [hint.text for hint in hints if hint.kind == RULE_NOTE or hint.holds]
    others = [f"{h.text} [{h.sources[0].cite(_quote)}]" for h in hints if h.kind not in (RULE, RULE_NOTE)]
    blocks = [enclose_rules(rules, notes)] if rules or notes else []
    return "\n".join([*blocks, enclose(others)] if others else blocks)


def _quote(name: str, limit: int) -> str:
    return quote(redact(name), limit)


def _was_foretold(hint: Hint, situation: Situation, heard: Heard) -> bool:
    """Whether this fix was told on the draft of the call that has just failed."""
    if hint.kind != "fix" or not hint.actions or situation.refresh:
        return False
    return (len(situation.steps) - 1, hint.kind, hint.actions) in heard.recent


def _resting_kinds(situation: Situation, heard: Heard) -> set[str]:
    """Kinds whose last hint the agent passed over. One that it followed has earned the right to go on."""
    last = situation.steps[-1] if situation.steps else None
    asked = situation.draft is not None or situation.finishing or situation.refresh
    if last is None or asked or not last.ok or last.role == "user":  # an error or a new request is news
        return set()
    ignored = {}
    for step, kind, suggested in heard.recent:
        taken = [later.action for later in situation.steps[step:] if later.action is not None]
        ignored[kind] = step < len(situation.steps) and not any(
            actions.same(action, other) for action in taken for other in suggested
        )
    return {kind for kind, passed_over in ignored.items() if passed_over} - _SELF_PACED

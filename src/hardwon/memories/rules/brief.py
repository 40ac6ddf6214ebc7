"""Choose which rules to tell an agent now, and when to ask it for new ones."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain

from hardwon.config import Config
from hardwon.memories.caching import remembered
from hardwon.memories.rules.events import DROPS
from hardwon.memories.rules.in_force import RulesInForce
from hardwon.memories.rules.tables import Heard, Use
from hardwon.memories.transcripts import latest_turns
from hardwon.records import LOCAL_USER, RULE, RULE_NOTE, Hint, ItemSource, Situation, StepSource
from hardwon.search.keywords import keywords
from hardwon.store import Transaction
from hardwon.text import actions
from hardwon.text.paths import PathPatterns
from hardwon.text.quoting import counted, enclose_rules
from hardwon.text.words import count_tokens, digest, words

ASK = (
    "When the user states something that should hold in later sessions (a correction, preference or fact,"
    " not a one-off order), end your reply with a line for each, close to their wording:\n"
    'Remember: RULE (you said: "exact quote")\n'
    'Add (replaces ID) if it changes a rule. To drop one: Forget: ID (you said: "…")'
)
_NUDGE = "Meant to last? End your reply with a Remember: line."
_WAITING = "{} not listed, and will be when a request concerns them."
_SENTENCE = " (The user said: "
_MONTH = 30 * 86_400 * 10**6  # in the store's microseconds; saying a rule twice as often makes up for one
_MOST_CONCERNED = 5
_RECENT_STEPS = 16  # in which a call may have touched a rule's paths since the last advice
_FEW = 3  # rules that share a word, for it to single them out


def due(
    tx: Transaction, situation: Situation, compactions: int, config: Config, *, opening: bool = False
) -> list[Hint]:
    """What the agent has yet to hear. With `opening`, the session has started and has had no prompt."""
    tables = RulesInForce(tx)
    rules = tables.heard(situation.scopes, situation.user, datetime.now(UTC))
    asks = config.learn_rules == "ask" and situation.user is not None
    uses = tables.uses(situation.scopes[0], situation.episode)
    recent = [] if situation.refresh else [use for use in uses if use.compactions == compactions]
    told = _told(recent)
    known = {(use.rule, use.note) for use in uses if use.verb == "known"}

    notes = [DROPS.format(id) for id in sorted(told.keys() - {rule.id for rule in rules})]
    if asks:
        notes += _requests(situation, recent, opening)
    if known:
        rules = [rule for rule in rules if (rule.id, digest(_worded(rule))) not in known]
    customer = situation.user not in (LOCAL_USER, config.user)
    reserved = [ASK] * asks  # even once it has been said, so that the same rules fit each time
    general = sorted(
        (rule for rule in rules if not rule.paths), key=lambda rule: _rank(rule, customer), reverse=True
    )
    if len(chosen := _fitting(general, reserved, config.rule_budget)) < len(general):
        reserved.append(_WAITING.format("1,000 more rules are"))
        chosen = _fitting(chosen, reserved, config.rule_budget)
    waiting = general[len(chosen) :]
    if waiting and not told:
        notes.insert(
            0, _WAITING.format(counted(len(waiting), "more rule") + (" are" if waiting[1:] else " is"))
        )

    def untold(some: Iterable[Heard]) -> list[Heard]:
        return [rule for rule in some if told.get(rule.id) != _told_as(_worded(rule))]

    apt = untold(chain(_touched(rules, situation), _concerned(waiting, situation)))
    said = _fitting([*apt, *untold(chosen)], reserved, config.rule_budget)
    said = _with_sentences(tables, said, reserved, config.rule_budget)
    # The later wins. A file's date is that of its checkout, so its rules come first.
    # What holds for everyone is not a customer's to overrule.
    said.sort(key=lambda rule: (customer and rule.user is None, rule.place, rule.said_at, rule.id))
    here = (StepSource(situation.episode, max(0, len(situation.steps) - 1)),)
    return [
        *(_hint(rule, len(situation.steps)) for rule in said),
        *(
            Hint(kind=RULE_NOTE, id=f"{len(situation.steps)} {note}", text=note, sources=here)
            for note in notes
        ),
    ]


def awaited_paths(tx: Transaction, situation: Situation) -> list[str]:
    """Those of the rules that will be told when a call touches one."""
    tables = RulesInForce(tx)
    if not (rules := tables.heard(situation.scopes, situation.user, datetime.now(UTC), with_paths=True)):
        return []
    episode = tx.episodes.find(situation.scopes[0], situation.episode)
    uses = tables.uses(situation.scopes[0], situation.episode)
    told = _told([use for use in uses if episode and use.compactions == episode.compactions])
    untold = (rule for rule in rules if told.get(rule.id) != _told_as(_worded(rule)))
    return [path for rule in untold for path in rule.paths.splitlines()]


def uses_of(hints: Iterable[Hint], episode: str, compactions: int, step: int, at: datetime) -> Iterator[Use]:
    """What to keep of the hints that were said, so that they are not said again."""
    for hint in hints:
        if isinstance(source := hint.sources[0], ItemSource):
            yield Use(episode, compactions, step, "told", source.id, _told_as(hint.text), at)
        elif hint.text in (ASK, _NUDGE):
            yield Use(episode, compactions, step, "asked", "", "fully" * (hint.text == ASK), at)
        elif hint.text == DROPS.format(id := hint.text.split()[1]):
            yield Use(episode, compactions, step, "withdrawn", id, "", at)


def already_said(rules: Iterable[Heard], instructions: str, episode: str, at: datetime) -> Iterator[Use]:
    """The rules of which an agent's own instructions hold every sentence."""
    stated = _instructed(instructions)
    for rule in rules if stated else ():
        if rule.state == "active" and _sentences(rule.text) <= stated:
            yield Use(episode, 0, 0, "known", rule.id, digest(rule.text), at)


def _split(text: str) -> frozenset[tuple[str, ...]]:
    from hardwon.memories.rules.grounding import sentences

    return frozenset(sentences(text))


# A proxy is sent the same instructions with every request.
_sentences, _instructed = remembered(2**12)(_split), remembered(16)(_split)


def _told(uses: Sequence[Use]) -> dict[str, str]:
    """By rule, a digest of the wording that the agent takes to hold."""
    latest = {
        use.rule: use for use in sorted(uses, key=lambda use: use.at) if use.verb in ("told", "withdrawn")
    }
    return {id: use.note for id, use in latest.items() if use.verb == "told"}


def _requests(situation: Situation, uses: Sequence[Use], opening: bool) -> Iterator[str]:
    """The request in full once, and after that a line with each prompt that the user types."""
    steps, asked = situation.steps, [use for use in uses if use.verb == "asked"]
    prompted = steps[-1].author == "typed" if steps else situation.author == "typed"
    if not any(use.note for use in asked):
        if opening or situation.author == "typed" or any(s.author == "typed" for s in latest_turns(steps)):
            yield ASK
    elif prompted and situation.draft is None and not any(use.step == len(steps) for use in asked):
        last = max((use.step for use in asked), default=0)
        problems = dict.fromkeys(use.note for use in uses if use.verb == "refused" and use.step >= last)
        yield from (
            f"A Remember:, Forget: or Check: line of yours saved nothing: {problem}." for problem in problems
        )
        yield _NUDGE


def _worded(rule: Heard) -> str:
    if rule.state == "pending":
        changes = f" (this changes {rule.would_replace})" if rule.would_replace else ""
        return f'The user said: "{rule.text}"{changes}'
    return f"In {', '.join(rule.paths.splitlines())}: {rule.text}" if rule.paths else rule.text


def _with_sentences(
    tables: RulesInForce, rules: Sequence[Heard], notes: Sequence[str], budget: int
) -> list[Heard]:
    """An agent's wording comes with the user's own sentence where there is room, and always if it may be the
    opposite. A rule that this crowds out is told at the next advice.
    """
    stored = (rule for rule in rules if rule.state == "active" and not rule.place)
    found = ((rule, tables.sentence(rule.scope, rule.id)) for rule in stored)
    if not (typed := {rule.id: each for rule, each in found if words(each) not in ([], words(rule.text))}):
        return list(rules)
    from hardwon.memories.rules.reversal import may_reverse

    def with_sentence(rule: Heard) -> Heard:
        fuller = rule._replace(sentence=typed.get(rule.id, ""))
        return fuller if _fitting([fuller], notes, budget) else rule

    rules = [with_sentence(r) if r.id in typed and may_reverse(r.text, typed[r.id]) else r for r in rules]
    said = _fitting(rules, notes, budget)
    for n, rule in enumerate(said):
        fuller = [*said[:n], with_sentence(rule), *said[n + 1 :]]
        said = fuller if rule.id in typed and _fitting(fuller, notes, budget) == fuller else said
    return said


def _line(rule: Heard) -> str:
    return _worded(rule) + f'{_SENTENCE}"{rule.sentence}")' * bool(rule.sentence)


@remembered(2**12)
def _told_as(line: str) -> str:
    return digest(line.partition(_SENTENCE)[0])


def _hint(rule: Heard, step: int) -> Hint:
    source = ItemSource("rules", rule.id, rule.scope)
    return Hint(
        kind=RULE, id=f"{step} {rule.id} {digest(_worded(rule))}", text=_line(rule), sources=(source,)
    )


def _rank(rule: Heard, customer: bool) -> tuple[bool, bool, float]:
    """A checkout makes every line of hardwon.md new, and must not crowd out the user's own rules."""
    is_projects = rule.place < 0 and rule.user is None
    return customer and rule.user is None, not is_projects, rule.said_at + _MONTH * math.log2(rule.said)


def _fitting(rules: Iterable[Heard], notes: Sequence[str], budget: int) -> list[Heard]:
    text, fitting = enclose_rules([("", "")], notes), []
    for rule in rules:
        if count_tokens(text := f"{text}- [{rule.id}] {_line(rule)}\n") > budget:
            break
        fitting.append(rule)
    return fitting


def _touched(rules: Sequence[Heard], situation: Situation) -> Iterator[Heard]:
    calls = [*(step.action for step in situation.steps[-_RECENT_STEPS:]), situation.draft]
    for rule in (rule for rule in rules if rule.paths):
        patterns = PathPatterns(rule.paths.splitlines())
        if any(call is not None and patterns.named_in(call) for call in calls):
            yield rule


def _concerned(waiting: Sequence[Heard], situation: Situation) -> list[Heard]:
    """Those that share a rare word, or several words, with the prompt or the draft."""
    if situation.draft is not None:
        text = " ".join(value[:1000] for value in actions.values(situation.draft))
    elif situation.steps:
        text = situation.steps[-1].observation if situation.steps[-1].role in ("user", "system") else ""
    else:
        text = situation.task
    wanted = set(keywords(text[:4000])) if waiting else set()
    shared = [
        (rule, some) for rule in waiting if wanted and (some := wanted.intersection(rule.terms.split()))
    ]
    holders = Counter(term for _, some in shared for term in some)
    scored = [
        (sum(1 / holders[term] for term in some), rule)
        for rule, some in shared
        if len(some) > 1 or holders[min(some)] <= _FEW
    ]
    return [rule for _, rule in sorted(scored, key=lambda pair: -pair[0])[:_MOST_CONCERNED]]

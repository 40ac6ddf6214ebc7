"""Act on a reviewer's lines, which are checked like an agent's, against the turns that it was shown."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from hardwon.errors import InvalidInputError
from hardwon.memories.rules.changes import Changes
from hardwon.memories.rules.checks.arming import from_agent
from hardwon.memories.rules.checks.past import Past
from hardwon.memories.rules.events import STATING, Event
from hardwon.memories.rules.grounding import Statement, goes_beyond, locate
from hardwon.memories.rules.learning import Learner
from hardwon.memories.rules.lines import Line, Malformed, read_lines
from hardwon.memories.rules.review.batches import rules_of
from hardwon.memories.rules.review.repeats import Repeat
from hardwon.memories.rules.review.turns import TASK, Turn
from hardwon.records import Rule
from hardwon.store import Transaction
from hardwon.text.redact import redact
from hardwon.text.words import words


class Verdict(NamedTuple):
    line: int  # its number in the answer
    rule: Rule | None  # that was saved or forgotten
    problem: str = ""  # why there is none, or why its check was left out
    mendable: bool = True  # other words could save an active rule


def read_answer(answer: str) -> list[tuple[int, Line | Malformed]]:
    lines = enumerate(redact(answer).splitlines(), 1)
    return [(number, line) for number, text in lines for line in read_lines(text)]


class Answer:
    """`turns` are all one user's, newest first. A rule from one of the `repeats` counts its sessions."""

    def __init__(
        self,
        tx: Transaction,
        scopes: Sequence[str],
        user: str,
        turns: Sequence[Turn],
        repeats: Sequence[Repeat] = (),
    ) -> None:
        self._tx, self._scopes, self._turns, self._repeats = tx, scopes, turns, repeats
        self._changes, self._user = Changes(tx, scopes[0]), user
        self._before = [rule for rule in rules_of(tx, scopes[:1], user) if rule.user == user]

    def take(self, lines: Sequence[tuple[int, Line | Malformed]]) -> list[Verdict]:
        """Each rule is as the last line left it."""
        verdicts = []
        for number, line in lines:
            try:
                if isinstance(line, Malformed):
                    raise InvalidInputError(line.problem)
                turn, statement = self._source(line)
                rule = self._take(line, turn, statement)
                verdicts.append(
                    Verdict(
                        number,
                        rule,
                        "" if rule.check else _fault_of(line.check),
                        rule.state == "pending" and not turn.episode.tracked,
                    )
                )
            except InvalidInputError as error:
                verdicts.append(Verdict(number, None, str(error)))
        now = {rule.id: rule for rule in rules_of(self._tx, self._scopes, self._user)}
        return [each._replace(rule=each.rule and now[each.rule.id]) for each in verdicts]

    @cached_property
    def _past(self) -> Past:
        return Past(self._tx, self._scopes[0], self._user)

    def _take(self, line: Line, turn: Turn, statement: Statement) -> Rule:
        self._refuse_if_dropped(line, turn)
        drafts = [rule.id for rule in self._before if line.text and self._is_draft(rule, line, turn)]
        line = line._replace(ends=tuple(id for id in line.ends if id not in drafts))
        steps = [] if turn.in_file else self._tx.episodes.steps(turn.episode.ref, 0, turn.step + 1)
        learner = Learner(
            self._tx,
            turn.episode,
            self._scopes,
            steps,
            foreign=bool(turn.episode.tracked),
            past=self._past if line.check else None,
        )
        rule = learner.take(line, turn.at)
        if line.text and not rule.file:
            saved = [e for e in self._events(rule.id) if e.verb in STATING and e.at == turn.at][-1]
            for id in set(drafts) - {rule.id}:
                self._changes.end(id, rule.id, saved)
            for event in self._other_sessions(rule, saved, turn, statement):
                self._changes.tables.log(self._scopes[0], rule.id, self._user, event)
            self._changes.derive(rule.id)
        return rule

    def _source(self, line: Line) -> tuple[Turn, Statement]:
        """Of the turns that hold the quote: the user's own, that bears out the wording, and the newest."""
        found = [(turn, each) for turn in self._turns if (each := locate(line.quote, turn.text))]
        if not found:
            raise InvalidInputError("its quote is not in the user's words in this batch: copy them exactly")
        return min(
            found,
            key=lambda pair: (bool(pair[0].episode.tracked), bool(goes_beyond(line.text, pair[1], ()))),
        )

    def _refuse_if_dropped(self, line: Line, turn: Turn) -> None:
        for rule in self._before:
            same = words(rule.text) == words(line.text) or (
                words(rule.quote) == words(line.quote) and not rule.replaced_by
            )
            if line.text and same and rule.state == "revoked" and self._events(rule.id)[-1].at > turn.at:
                raise InvalidInputError(f"it was rule {rule.id}, which ended after these words: leave it out")

    def _is_draft(self, rule: Rule, line: Line, turn: Turn) -> bool:
        """Whether the line mends a pending wording of the same statement."""
        return rule.state == "pending" and any(
            event.episode == turn.episode.info.id
            and (turn.in_file or event.at == turn.at)
            and (rule.id in line.ends or words(event.quote) == words(line.quote))
            for event in self._events(rule.id)
        )

    def _other_sessions(self, rule: Rule, saved: Event, turn: Turn, statement: Statement) -> Iterator[Event]:
        """The rule also rests on those that have the very words, and so outlives the erasure of one."""
        episodes = {event.episode for event in self._events(rule.id) if event.episode}
        counted = {self._changes.tables.session(self._scopes[0], id)[-1] for id in episodes}
        for repeat in self._repeats:
            if not any(
                each.turn is turn and each.sentence in statement.sentence and _overlap(saved, each.sentence)
                for each in repeat.sayings
            ):
                continue
            for other, _, _ in repeat.sayings:
                if other.session in counted:
                    continue
                counted.add(other.session)
                id, step = other.episode.info.id, None if other.step == TASK else other.step
                same = locate(saved.quote, other.text)
                own = saved.verb == "learned" and not other.episode.tracked
                if own and same and not goes_beyond(rule.text, same, ()):
                    sentence = same.besides(rule.text, saved.quote)
                    yield replace(saved, at=other.at, episode=id, step=step, sentence=sentence)
                else:
                    # Like words may mean the opposite, so they do not make the rule any newer.
                    yield Event(verb="repeated", at=min(other.at, turn.at), episode=id, step=step)

    def _events(self, id: str) -> list[Event]:
        return self._changes.tables.events(self._scopes[0], id)[1]


def _fault_of(check: str) -> str:
    try:
        if check:
            from_agent(check)
    except InvalidInputError as error:
        return str(error)
    return ""


def _overlap(event: Event, sentence: str) -> bool:
    """Whether most of the quote is from the sentence."""
    quoted, said = set(words(event.quote)), set(words(sentence))
    return 2 * len(quoted & said) >= len(quoted)

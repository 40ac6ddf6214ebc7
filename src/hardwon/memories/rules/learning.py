"""Act on an agent's lines. Only what the episode's user typed there can save, replace or forget a rule."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice
from typing import TYPE_CHECKING

from hardwon.classes import replace
from hardwon.errors import InvalidInputError
from hardwon.memories.rules.changes import Changes, checked_paths, checked_text, id_from, is_same, terms_of
from hardwon.memories.rules.events import DROPS, Event, StoredRule
from hardwon.memories.rules.grounding import Statement, as_typed, find_quote, goes_beyond, untyped
from hardwon.memories.rules.in_force import RulesInForce
from hardwon.memories.rules.items import holding
from hardwon.memories.rules.lines import Line, Malformed, read_lines
from hardwon.memories.rules.sharing import block
from hardwon.memories.rules.tables import Use
from hardwon.records import ItemSource, Rule, Step
from hardwon.store import Transaction
from hardwon.store.episodes import StoredEpisode
from hardwon.store.tombstones import name
from hardwon.text.patterns import regex
from hardwon.text.quoting import shorten
from hardwon.text.words import words

if TYPE_CHECKING:
    from hardwon.memories.rules.checks.past import Past

_MOST_LINES = 20  # of one reply
_LONGEST_QUOTE = 600
_UNDOING = ("revoked", "forgotten", "replaced", "restored")
_EVERYWHERE = regex(
    r"(?i)(?<!not )\b(?:everywhere|anywhere|(?:all|every|any) (?:files?|folders?|paths?|director(?:y|ies))"
    r"|(?:whole|entire|across the) (?:repo(?:sitory)?|project|code ?base)|(?:repo|project)[- ]wide"
    r"|überall|partout|en todas partes|везде)\b"
    r"(?! (?:in|under|inside|of) (?!th(?:e|is) (?:repo|project|code)))"
)
_FOR_GOOD = regex(r"(?i)(?<!not )\b(?:permanent(?:ly)?|for good(?! \w)|for ?ever|indefinitely|no end date)\b")


def learn_from_reply(
    tx: Transaction,
    episode: StoredEpisode,
    reply: Step,
    scopes: Sequence[str],
    *,
    foreign: bool = False,
    logged: bool = False,
) -> None:
    """A line that saves nothing leaves its reason, which the agent hears at the next prompt.

    A `logged` reply cannot be mended, and may name another store's ids. Its rule is saved without those.
    """
    if not (lines := list(islice(read_lines(reply.observation), _MOST_LINES))):
        return
    learner = Learner(tx, episode, scopes, tx.episodes.steps(episode.ref, 0, reply.index), foreign=foreign)
    at, changes = reply.at or datetime.now(UTC), Changes(tx, scopes[0])

    def learners(line: Line) -> Iterator[Learner]:
        """For each episode of the session that holds the quote. A check's verdict ends one in mid-session."""
        for id in changes.tables.session(scopes[0], episode.info.id):
            if (stored := tx.episodes.find(scopes[0], id)) and stored.info.user == episode.info.user:
                own = stored.ref == episode.ref
                each = (
                    learner
                    if own
                    else Learner(tx, stored, scopes, tx.episodes.steps(stored.ref), foreign=foreign)
                )
                if each.holds(line):
                    yield each

    for line in lines:
        try:
            if isinstance(line, Malformed):
                raise InvalidInputError(line.problem)
            known = tuple(id for id in line.ends if RulesInForce(tx).find(scopes, id))
            first = next(learners(line), learner)
            first.take(
                line._replace(ends=known) if logged and line.text else line,
                at,
                reply.index if first is learner else None,
            )
        except InvalidInputError as error:
            use = Use(episode.info.id, episode.compactions, reply.index, "refused", "", str(error), at)
            changes.tables.use(scopes[0], [use])


class Learner:
    """`steps` are those in which a quote may stand. A `foreign` episode may be someone else's."""

    def __init__(
        self,
        tx: Transaction,
        episode: StoredEpisode,
        scopes: Sequence[str],
        steps: Sequence[Step],
        *,
        foreign: bool = False,
        past: Past | None = None,
    ) -> None:
        self._tx, self._changes, self._past = tx, Changes(tx, scopes[0]), past
        self._info, self._scopes, self._steps, self._foreign = episode.info, scopes, steps, foreign

    def holds(self, line: Line) -> bool:
        return find_quote(line.quote, self._info, self._steps) is not None

    def take(self, line: Line, at: datetime, reply: int | None = None) -> Rule:
        """The rule that the line saved or forgot. An `InvalidInputError` says why there is none."""
        if self._info.user is None:
            raise InvalidInputError("this conversation has no user, so no rule is learned from it")
        if line.check and not line.text:
            return self._check(self._standing(line.ends[0], at).rule, line.check, at, reply).seen(at)
        if (statement := find_quote(line.quote, self._info, self._steps)) is None:
            raise InvalidInputError("its quote is not in what the user typed: copy their words exactly")
        event = Event(
            verb="forgotten",
            at=at,
            quote=shorten(line.quote, _LONGEST_QUOTE),
            episode=self._info.id,
            step=statement.step,
            reply=reply,
        )
        old = [self._standing(id, at) for id in line.ends] or self._with_other_limits(line, statement, at)
        self._refuse_if_overtaken(replace(event, text=as_typed(line.text, statement)), old)
        stored = self._remember(line, event, statement, old) if line.text else self._forget(event, old[0])
        if old:
            block.prune(self._tx, self._scopes)
        if not line.text:
            return stored.seen(at)
        if line.check and not stored.rule.check:
            try:
                stored = self._check(stored.rule, line.check, at, reply)
            except InvalidInputError as error:  # the rule stands without it
                use = Use(
                    self._info.id, 0, reply or 0, "refused", "", f"no check was added, since {error}", at
                )
                self._changes.tables.use(self._scopes[0], [use])
        if old and not stored.rule.check:
            from hardwon.memories.rules.checks.arming import inherited

            if check := inherited(stored.rule.text, [each.rule for each in old]):
                stored = self._changes.log(
                    stored.rule.id, replace(event, verb="checked", quote="", check=check)
                )
        return stored.seen(at)

    def _check(self, rule: Rule, options: str, at: datetime, reply: int | None) -> StoredRule:
        from hardwon.memories.rules.checks import arming

        tables, scope = self._changes.tables, self._scopes[0]
        session, events = tables.session(scope, self._info.id), tables.events(scope, rule.id)[1]
        stated = [e for e in events if e.verb in ("learned", "proposed") and e.episode in session]
        if not stated or rule.state == "revoked" or not self._may_change(rule):
            raise InvalidInputError("a check can be added only to a rule that was saved in this session")
        if rule.check and not any(e.verb == "checked" and e.episode in session for e in events):
            raise InvalidInputError(f"rule {rule.id} has a check already, which only a person can change")
        cause = Event(verb="checked", at=at, episode=self._info.id, reply=reply)
        return arming.arm(
            self._tx, rule, arming.from_agent(options), cause, self._said_at(stated[-1]), self._past
        )

    def _said_at(self, event: Event) -> datetime:
        """When the user typed its quote."""
        step, episode = event.step, event.episode or ""
        at = step is not None and self._tx.episodes.time_of_step(self._scopes[0], episode, step)
        return at or self._info.started_at

    def _refuse_if_overtaken(self, event: Event, old: Sequence[StoredRule]) -> None:
        """Agents repeat their lines, which must not undo what the user has said or done since those words."""
        scope, user, said_at = self._scopes[0], self._info.user, self._said_at(event)
        erased = ItemSource("rules", id_from(user, event.text, (event.episode, event.step), 0)).erased_with
        changed = [self._tx.tombstones.latest(scope, name(*erased))]
        for each in (*old, *self._changes.ended_since(user, event, said_at)):
            events = self._changes.tables.events(scope, each.rule.id)[1]
            # One that names the rule that took its place goes back on purpose, unless a person ended it.
            changed += [e.at for e in events if e.verb in _UNDOING and not (old and e.episode)]
        if any(at and said_at < at <= event.at for at in changed):
            raise InvalidInputError("the user changed that rule after those words: only later ones count")

    def _remember(
        self, line: Line, event: Event, statement: Statement, old: Sequence[StoredRule]
    ) -> StoredRule:
        text = as_typed(checked_text(line.text), statement)
        paths, expires = _limits(line, statement, old[0], event.at) if old else (line.paths, line.expires)
        event = replace(event, verb="learned", text=text, paths=checked_paths(paths), expires=expires)
        if line.expires and line.expires <= event.at:
            raise InvalidInputError(f"its date has passed: today is {event.at:%Y-%m-%d}")
        if written := self._in_a_file(event, old):
            use = Use(self._info.id, 0, event.step or 0, "repeated", written.rule.id, "", event.at)
            self._changes.tables.use(self._scopes[0], [use])
            return written
        guarded = [each.rule for each in old if not self._may_change(each.rule)]
        if self._foreign:
            doubt = "its log is tracked by git, so the words may be someone else's"
        elif guarded:
            doubt = f"only a person can change rule {guarded[0].id}"
        else:
            earlier = " ".join(each.rule.text for each in old if each.rule.state == "active")
            doubt = goes_beyond(text, statement, untyped(self._info, self._steps), earlier)
        if not doubt:
            event = replace(event, sentence=statement.besides(text, event.quote))
            return self._changes.state(self._info.user, event, [each.rule.id for each in old])

        silent = self._foreign or any(map(_is_strict, guarded))
        # Doubtful wording ends no active rule. The user's sentence is later, so it wins meanwhile.
        ended = [] if silent or guarded else [each for each in old if each.rule.state == "pending"]
        waiting = [id for each in old for id in (each.would_replace if each in ended else [each.rule.id])]
        sentence = "" if silent else statement.sentence
        event = replace(event, verb="proposed", reason=doubt, sentence=sentence, others=tuple(waiting))
        return self._changes.state(self._info.user, event, [each.rule.id for each in ended])

    def _with_other_limits(self, line: Line, statement: Statement, at: datetime) -> list[StoredRule]:
        """The rule whose end the line moves or lifts, or whose paths it lifts."""
        said = Event(verb="learned", at=at, text=line.text, paths=line.paths)
        alike = self._changes.tables.alike(self._scopes[0], self._info.user, terms_of(line.text), at)
        return [
            each
            for each in alike
            if is_same(each, said)
            and each.rule.said_at <= at
            and (each.rule.expires_at or not line.expires)  # a lasting rule outlives a like one with a date
            and _limits(line, statement, each, at) != (each.rule.paths, each.rule.expires_at)
        ]

    def _in_a_file(self, event: Event, old: Sequence[StoredRule]) -> StoredRule | None:
        """The rule that is being said again. A copy in the store would outlive its line."""
        terms = " ".join(terms_of(event.text))
        for _, item in holding(self._tx, self._scopes, self._info.user):
            same = item.terms == terms and RulesInForce(self._tx).find(self._scopes, item.id)
            if (
                same
                and is_same(same, event, named=bool(old))
                and all(each.rule.id == item.id for each in old)
            ):
                return same
        return None

    def _forget(self, event: Event, old: StoredRule) -> StoredRule:
        if len(words(event.quote)) < 2:  # any turn has an "ok" in it
            raise InvalidInputError("one word is too little to drop a rule: quote the user's sentence")
        if self._may_change(old.rule) and not self._foreign:
            return self._changes.log(old.rule.id, replace(event, reason="the user dropped it"))
        reason = f"only a person can drop rule {old.rule.id}"
        proposal = replace(event, verb="proposed", text=DROPS.format(old.rule.id), reason=reason)
        return self._changes.state(self._info.user, replace(proposal, others=(old.rule.id,)))

    def _standing(self, id: str, at: datetime) -> StoredRule:
        """The rule that an id stands for now, since another session may have replaced it meanwhile."""
        tables = RulesInForce(self._tx)
        if not ((stored := tables.find(self._scopes, id)) and stored.rule.file):
            stored = tables.find(self._scopes, [id, *self._changes.successors(id)][-1])
        if stored is None or stored.rule.user not in (None, self._info.user):
            raise InvalidInputError("no rule has the id that it names: use one from the list, or none")
        if stored.rule.said_at > at and stored.rule.state != "revoked":
            raise InvalidInputError("the rule that it names was stated later than these words")
        return stored

    def _may_change(self, rule: Rule) -> bool:
        own = (rule.scope, rule.user) == (self._scopes[0], self._info.user)
        return own and not rule.file and not _is_strict(rule)


def _limits(
    line: Line, statement: Statement, old: StoredRule, at: datetime
) -> tuple[tuple[str, ...], datetime | None]:
    """Paths, and for the same words the date, stay unless the line gives others or the user lifts them."""
    rule = old.rule
    # "Never delete permanently" lifts nothing, since the rule itself says so.
    wide, lasting = (
        p.search(statement.sentence) and not p.search(rule.text) for p in (_EVERYWHERE, _FOR_GOOD)
    )
    same = old.seen(at).state != "revoked" and is_same(old, Event(verb="learned", at=at, text=line.text))
    expires = rule.expires_at if same and not lasting else None
    return line.paths or (() if wide else rule.paths), line.expires or expires


def _is_strict(rule: Rule) -> bool:
    return bool(rule.check and rule.check.get("strict"))

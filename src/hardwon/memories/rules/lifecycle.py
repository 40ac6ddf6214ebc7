"""Rules: what the user has said should hold. Each has a log of events, from which it is derived."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from hardwon.memories.protocol import Arrival, Lifecycle
from hardwon.memories.rules import schema

if TYPE_CHECKING:
    from hardwon.memories.erasing import Erasing
    from hardwon.memories.fields import Record
    from hardwon.memories.flaws import Check
    from hardwon.memories.importing import Importing
    from hardwon.memories.rules.in_force import RulesInForce
    from hardwon.memories.rules.tables import RuleTables
    from hardwon.records import Hint, ItemSource, Situation, Step
    from hardwon.store import Transaction
    from hardwon.store.episodes import StoredEpisode
    from hardwon.store.ledger import Decision


class RulesMemory(Lifecycle):
    name = "rules"
    item = "rule"
    schema = (schema.FIRST,)
    in_trials = False  # the user asked for them, so they are no experiment

    def learn_steps(
        self, tx: Transaction, episode: StoredEpisode, steps: Sequence[Step], arrival: Arrival
    ) -> None:
        if arrival.way == "export" or episode.info.user is None or self.context.config.learn_rules == "off":
            return
        for step in steps:
            # A reply that was cut off may have lost the end of a line, such as the rule that it replaces.
            if (
                step.role == "assistant"
                and not step.partial
                and any(word in step.observation.lower() for word in ("remember", "forget", "check"))
            ):
                from hardwon.memories.rules.learning import learn_from_reply

                foreign = bool(arrival.tracked or episode.tracked)
                learn_from_reply(
                    tx, episode, step, arrival.scopes, foreign=foreign, logged=arrival.way == "log"
                )

    def reflect(self, episode: StoredEpisode, scopes: Sequence[str]) -> None:
        self._judge(scopes, episode.info.id, episode.info.user)

    def propose(self, situation: Situation) -> Iterable[Hint]:
        """The brief comes first, so that a slow or failing model cannot cost it."""
        yield from (told := list(self._due(situation)))
        if situation.draft is None and self._judge(situation.scopes, situation.episode, situation.user):
            yield from (hint for hint in self._due(situation) if hint not in told)

    def _judge(self, scopes: Sequence[str], episode: str, user: str | None) -> bool:
        if self.context.model is None or user is None or self.context.config.learn_rules in ("ask", "off"):
            return False
        from hardwon.memories.rules.review.judging import judge_conversation

        return judge_conversation(self.context, scopes, episode, user)

    def _due(self, situation: Situation) -> Iterable[Hint]:
        from hardwon.memories.rules import brief

        if situation.draft is not None or situation.finishing:
            from hardwon.memories.rules.checks import advising

            yield from advising.hints(self.context, situation)
        if situation.finishing:  # whatever is said here sends the agent back to work
            return
        with self.context.store.read() as tx:
            episode = tx.episodes.find(situation.scopes[0], situation.episode)
            due = brief.due(tx, situation, episode.compactions if episode else 0, self.context.config)

        yield from due

    def wakes_on(self, tx: Transaction, situation: Situation) -> Iterable[str]:
        from hardwon.memories.rules.brief import awaited_paths
        from hardwon.memories.rules.triggers import longest_word

        return (
            longest_word(piece).strip() for path in awaited_paths(tx, situation) for piece in path.split()
        )

    def own_budget(self) -> int:
        return self.context.config.rule_budget

    @staticmethod
    def forbids(tx: Transaction, hints: Sequence[Hint], situation: Situation) -> Iterable[Hint]:
        from hardwon.memories.rules.forbidding import forbidden

        return forbidden(tx, hints, situation)

    def decided(self, tx: Transaction, episode: StoredEpisode, decision: Decision) -> None:
        said = [
            e.hint for e in decision.entries if e.advisor == self.name and e.verdict in ("shown", "withheld")
        ]
        if said := [hint for hint in said if not hint.holds]:
            from hardwon.memories.rules.brief import uses_of

            uses = uses_of(said, episode.info.id, decision.compactions, decision.step, decision.at)
            _tables(tx).use(episode.info.scope, uses)

    @classmethod
    def standing(
        cls, tx: Transaction, sources: Sequence[ItemSource], scopes: Sequence[str]
    ) -> Mapping[ItemSource, datetime]:
        cited = {source: (source.scope or scopes[0], source.id) for source in sources}
        said = _in_force(tx).said_at(set(cited.values()), datetime.now(UTC))
        return {source: said[rule] for source, rule in cited.items() if rule in said}

    @staticmethod
    def outdates(tx: Transaction, hints: Sequence[Hint], situation: Situation, since: datetime) -> bool:
        """To ask again about a draft that was held is to send it again."""
        return any(hint.holds for hint in hints)

    def erase_episodes(self, erasing: Erasing, ids: Sequence[str]) -> bool:
        from hardwon.memories.rules import erasure

        return erasure.episodes(erasing, ids)

    def erase_user(self, erasing: Erasing, user: str) -> bool:
        from hardwon.memories.rules import erasure

        return erasure.rules(erasing, _tables(erasing.tx).ids(erasing.scope, user))

    def erase_item(self, erasing: Erasing, id: str) -> bool:
        from hardwon.memories.rules import erasure

        return erasure.rule(erasing, id)

    def erase_scope(self, erasing: Erasing) -> bool:
        from hardwon.memories.rules import erasure

        _tables(erasing.tx).drop_uses("scope", erasing.scope, erasing.scope)
        return erasure.rules(erasing, _tables(erasing.tx).ids(erasing.scope))

    def prune(self, tx: Transaction, episode: StoredEpisode, *, steps: bool, dry_run: bool) -> int:
        """Its rules stay. What it was told goes, or a later episode with its id would not be told."""
        if steps and not dry_run:  # turns that stay must stay judged
            _tables(tx).drop_uses("episode", episode.info.scope, episode.info.id)
        return 0

    @staticmethod
    def record_types() -> Sequence[type[Record]]:
        from hardwon.memories.rules.exporting import RuleRecord, UsesRecord

        return RuleRecord, UsesRecord

    def scopes(self, tx: Transaction) -> Iterable[str]:
        return {scope for scope, _ in _tables(tx).all_ids()}

    def export(self, tx: Transaction, scope: str) -> Iterable[Record]:
        from hardwon.memories.rules.exporting import export

        return export(tx, scope)

    def merge(self, tx: Transaction, record: Any, importing: Importing) -> None:
        record.merge(tx, importing)

    def derived_from(self, tx: Transaction) -> Sequence[tuple[str, str]]:
        return _tables(tx).all_ids()

    def derive(self, tx: Transaction, piece: tuple[Any, ...]) -> None:
        from hardwon.memories.rules.changes import Changes

        Changes(tx, piece[0]).derive(piece[1])

    @staticmethod
    def masked(tx: Transaction, episode: int | None) -> None:
        from hardwon.memories.rules.changes import Changes

        for scope, id in _tables(tx).all_ids() if episode is None else ():
            Changes(tx, scope).derive(id)

    def checks(self) -> Iterable[Check]:
        from hardwon.memories.rules.self_check import CHECK

        return [CHECK]

    def counts(self, tx: Transaction, scope: str) -> Mapping[str, object]:
        return {"rules": _in_force(tx).counts(scope, datetime.now(UTC))}


def _in_force(tx: Transaction) -> RulesInForce:
    from hardwon.memories.rules.in_force import RulesInForce

    return RulesInForce(tx)


def _tables(tx: Transaction) -> RuleTables:
    from hardwon.memories.rules.tables import RuleTables

    return RuleTables(tx)

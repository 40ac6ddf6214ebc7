"""Facts, and the terms under which the live ones are filed. Both are derived from the fact log."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from datetime import UTC, datetime
from itertools import islice

from hardwon.classes import NamedTuple
from hardwon.memories.facts.stored import StoredFact, dump_value
from hardwon.records import AGENT, Fact, FactSource, FactState, StepSource
from hardwon.store import Transaction
from hardwon.store.database import Row, containing, decode_json, decode_time, marks

LONGEST_TOKEN = 200  # characters; a longer value is not looked for in actions
MOST_TOKENS = 2000
_MOST_KEYS = 8  # for one token
_MOST_CONFLICTS = 4

_CHANGING = (
    "stated_at, active_at, expires_at, ended_at, reason, replaced_by, successes, failures, recent,"
    " sources, terms"
)
_COLUMNS = f"scope, key, id, json, sentence, created_at, {_CHANGING}"
_FACT = f"SELECT {', '.join(f'f.{name}' for name in _COLUMNS.split(', '))}, f.ref"
_OF_KEY = "f.scope = ? AND f.key = ?"
_KEPT = "coalesce((SELECT max(at) FROM fact_events e WHERE {} AND e.verb = 'keep'), 0)"
_NOTED = f'["{AGENT}'
_NO_NOTE = f"(f.active_at IS NOT NULL OR substr(f.sources, 1, {len(_NOTED)}) != '{_NOTED}')"


class Retired(NamedTuple):
    """A revoked value, with what its key holds now."""

    fact: StoredFact
    successor: StoredFact | None

    @property
    def value(self) -> str:
        return self.fact.value

    @property
    def key(self) -> str:
        return self.fact.key

    @property
    def present(self) -> str | None:
        """The value to use instead. A sentence that only denies the old one offers none."""
        new = self.successor
        return None if new is None or new.value == new.sentence else new.value


class FactTable:
    def __init__(self, tx: Transaction) -> None:
        self._db = tx.db

    def save(self, fact: StoredFact, terms: Iterable[str]) -> None:
        """Insert or update a fact, and file it under these terms and no others."""
        filed, fact.terms = set(fact.terms), tuple(sorted(terms))
        row = _changing(fact)
        if fact.ref:
            self._db.execute(f"UPDATE facts SET ({_CHANGING}) = {marks(row)} WHERE ref = ?", *row, fact.ref)
        else:
            token = fact.value if len(fact.value) <= LONGEST_TOKEN else None
            row = (fact.scope, fact.key, fact.id, fact.json, fact.sentence, fact.created_at, *row, token)
            sql = f"INSERT INTO facts ({_COLUMNS}, token) VALUES {marks(row)} RETURNING ref"
            [(fact.ref,)] = self._db.execute(sql, *row)
        self._unfile(fact, filed.difference(fact.terms))
        if new := [(fact.scope, term, fact.ref) for term in fact.terms if term not in filed]:
            self._db.execute_many("INSERT INTO fact_terms (scope, term, fact) VALUES (?, ?, ?)", new)

    def remove(self, fact: StoredFact) -> None:
        self._unfile(fact, fact.terms)
        self._db.execute("DELETE FROM facts WHERE ref = ?", fact.ref)

    def live(self, scope: str, key: str, since: datetime) -> list[StoredFact]:
        """Those that had not ended before a time, oldest first."""
        return self._select(f"{_OF_KEY} AND f.ended_at >= ? ORDER BY f.created_at, f.ref", scope, key, since)

    def last_ended(self, scope: str, key: str, value: str | None, at: datetime) -> StoredFact | None:
        """The last to end of those with this JSON value or, for None, of those that had been active."""
        only = [] if value is None else [value]
        found = self._select(
            f"{_OF_KEY} AND f.ended_at <= ? AND {'f.json = ?' if only else 'f.active_at IS NOT NULL'}"
            " ORDER BY f.ended_at DESC, f.ref DESC LIMIT 1",
            *(scope, key, at, *only),
        )
        return found[0] if found else None

    def last(self, scopes: Sequence[str], key: str) -> StoredFact | None:
        """The last to end, now or in future, of those that are no agent's note."""
        found = self._select(
            f"f.scope IN {marks(scopes)} AND f.key = ? AND {_NO_NOTE}"
            " ORDER BY f.ended_at DESC, f.ref DESC LIMIT 1",
            *(*scopes, key),
        )
        return found[0] if found else None

    def in_conflict(self, scopes: Sequence[str], active: Sequence[StoredFact]) -> bool:
        """Whether a key's active facts are several, and no person has kept them all since the last came."""
        if len(active) < 2:
            return False
        sql = _KEPT.format(f"e.scope IN {marks(scopes)} AND e.key = ?")
        kept = decode_time(self._db.execute(f"SELECT {sql}", *scopes, active[0].key)[0][0])
        return any(fact.active_at and fact.active_at > kept for fact in active)

    def history(self, scopes: Sequence[str], key: str) -> list[StoredFact]:
        """Oldest first."""
        return self._select(
            f"f.scope IN {marks(scopes)} AND f.key = ? ORDER BY f.created_at, f.ref", *scopes, key
        )

    def active(self, scopes: Sequence[str], key: str, at: datetime) -> list[StoredFact]:
        """Newest first. Only sentences that were learned side by side make more than one."""
        visible, given = _visible(scopes, at)
        return sorted(self._select(f"f.key = ? AND {visible}", key, *given), key=lambda fact: -fact.order)

    def cited(self, scopes: Sequence[str], source: FactSource, at: datetime) -> StoredFact | None:
        """The fact that a hint cites, if the hint still holds. A revoked value may since have returned."""
        active = self.active(scopes, source.key, at)
        if source.state == "active":
            return next((fact for fact in active if (fact.scope, fact.id) == (source.scope, source.id)), None)
        for fact in self._select(f"{_OF_KEY} AND f.id = ?", source.scope, source.key, source.id):
            if fact.state(at) == source.state and all(other.json != fact.json for other in active):
                return fact
        return None

    def show(self, scopes: Sequence[str], fact: StoredFact, at: datetime) -> Fact:
        """The public record, with the sentences that dispute it."""
        disputable = fact.guessed and fact.state(at) == "active"
        active = self.active(scopes, fact.key, at) if disputable else []
        others = active if self.in_conflict(scopes, active) else []
        return fact.seen(at, tuple(other.text for other in others if other.id != fact.id)[:_MOST_CONFLICTS])

    def page(
        self,
        scopes: Sequence[str],
        state: FactState | None,
        prefix: str,
        at: datetime,
        limit: int,
        offset: int,
    ) -> list[StoredFact]:
        """By key, and within a key the newest first."""
        where, given = _visible(scopes, at) if state == "active" else _in_state(scopes, state, at)
        return self._select(
            f"{where} AND f.key >= ? AND substr(f.key, 1, length(?)) = ?"
            " ORDER BY f.key, f.stated_at DESC, f.ref DESC LIMIT ? OFFSET ?",
            *(*given, prefix, prefix, prefix, limit, offset),
        )

    def browse(
        self,
        scopes: Sequence[str],
        state: FactState,
        at: datetime,
        part: str,
        limit: int,
        keys: Sequence[str] | None = None,
    ) -> list[StoredFact]:
        """Those in a state at a time, with `part` in their key or value, the most lately stated first."""
        where, given = _visible(scopes, at) if state == "active" else _in_state(scopes, state, at)
        return self._select(
            f"{where} AND f.created_at <= ?{'' if keys is None else f' AND f.key IN {marks(keys)}'}"
            " AND lower(f.key || ' ' || coalesce(f.sentence, f.json)) LIKE ? ESCAPE '!'"
            " ORDER BY f.stated_at DESC, f.ref DESC LIMIT ?",
            *(*given, at, *(keys or ()), containing(part), limit),
        )

    def unsettled(self, scope: str, at: datetime, limit: int, offset: int = 0) -> list[str]:
        """The keys with a value that awaits approval, or with several in conflict. The latest come first."""
        kept = _KEPT.format("e.scope = f.scope AND e.key = f.key")
        rows = self._db.execute(
            "SELECT key FROM facts f WHERE scope = ? AND ended_at > ? AND created_at <= ? GROUP BY scope, key"
            f" HAVING count(active_at) < count(*) OR (count(*) > 1 AND max(active_at) > {kept})"
            " ORDER BY max(stated_at) DESC, key LIMIT ? OFFSET ?",
            *(scope, at, at, limit, offset),
        )
        return [key for (key,) in rows]

    def count(self, scope: str, at: datetime) -> int:
        """How many are active."""
        visible, given = _visible([scope], at)
        return int(self._db.execute(f"SELECT count(*) FROM facts f WHERE {visible}", *given)[0][0])

    def exist(self, scopes: Sequence[str]) -> bool:
        return bool(self._db.check(f"SELECT 1 FROM facts WHERE scope IN {marks(scopes)} LIMIT 1", *scopes))

    def retired(
        self, scopes: Sequence[str], tokens: Iterable[str], at: datetime | None = None
    ) -> list[Retired]:
        """The tokens that are revoked values, and active under no key. One may come with several keys."""
        at = at or datetime.now(UTC)
        return [each for each in self.revoked(scopes, tokens, at) if not self.holders(scopes, each.value, at)]

    def revoked(self, scopes: Sequence[str], tokens: Iterable[str], at: datetime) -> list[Retired]:
        """The tokens that some key no longer holds, whether or not another does. The latest come first."""
        wanted = list(islice((t for t in dict.fromkeys(tokens) if len(t) <= LONGEST_TOKEN), MOST_TOKENS))
        # An agent cannot have a value held back by noting it and withdrawing the note.
        ended = f"f.scope IN {marks(scopes)} AND f.token = {{}} AND f.ended_at <= ? AND {_NO_NOTE}"
        exists = f"EXISTS (SELECT 1 FROM facts f WHERE {ended.format('t.given')})"
        found: dict[tuple[str, str], Retired] = {}
        for (token,) in self._for_each(wanted, f"FROM t WHERE {exists}", *scopes, at):
            sql = f"{ended.format('?')} ORDER BY f.ended_at DESC LIMIT ?"
            for fact in self._select(sql, *scopes, token, at, _MOST_KEYS):
                now = self.active(scopes, fact.key, at)
                if all(other.value != token for other in now):
                    found.setdefault((fact.key, token), Retired(fact, now[0] if now else None))
        return sorted(found.values(), key=lambda each: each.fact.ended_at, reverse=True)

    def holders(self, scopes: Sequence[str], token: str, at: datetime) -> list[StoredFact]:
        """Some of the active facts whose value this is."""
        visible, given = _visible(scopes, at)
        return self._select(f"f.token = ? AND {visible} LIMIT ?", token, *given, _MOST_KEYS)

    def term_counts(self, scopes: Sequence[str], terms: Collection[str], cap: int) -> dict[str, int]:
        filed = f"SELECT 1 FROM fact_terms WHERE scope IN {marks(scopes)} AND term = t.given LIMIT ?"
        return dict(self._for_each(terms, f", (SELECT count(*) FROM ({filed}) filed) FROM t", *scopes, cap))

    def having(
        self, scopes: Sequence[str], terms: Sequence[str], at: datetime, limit: int, *, pending: bool = False
    ) -> list[StoredFact]:
        """The newest active or pending facts that are filed under all the terms. The first is scanned."""
        visible, given = _in_state(scopes, "pending", at) if pending else _visible(scopes, at)
        also = " AND EXISTS (SELECT 1 FROM fact_terms WHERE scope = p.scope AND term = ? AND fact = p.fact)"
        sql = (
            f"{_FACT} FROM fact_terms p CROSS JOIN facts f WHERE p.scope = ? AND p.term = ?"
            f"{also * (len(terms) - 1)} AND f.ref = p.fact AND {visible} ORDER BY p.fact DESC LIMIT ?"
        )
        found = (
            _fact(row) for scope in scopes for row in self._db.execute(sql, scope, *terms, *given, limit)
        )
        return sorted(found, key=lambda fact: -fact.order)[:limit]

    def newest(self) -> int:
        return int(self._db.execute("SELECT coalesce(max(ref), 0) FROM facts")[0][0])

    def _select(self, where: str, *parameters: object) -> list[StoredFact]:
        return [_fact(row) for row in self._db.execute(f"{_FACT} FROM facts f WHERE {where}", *parameters)]

    def _for_each(self, given: Collection[str], rest: str, *parameters: object) -> list[Row]:
        """One statement over all the texts, as `t.given`. `rest` follows that first column."""
        if not given:
            return []
        rows = ", ".join(["(?)"] * len(given))
        return self._db.execute(
            f"WITH t (given) AS (VALUES {rows}) SELECT t.given {rest}", *given, *parameters
        )

    def _unfile(self, fact: StoredFact, terms: Collection[str]) -> None:
        if terms:
            self._db.execute_many(
                "DELETE FROM fact_terms WHERE scope = ? AND term = ? AND fact = ?",
                ((fact.scope, term, fact.ref) for term in terms),
            )


def _in_state(scopes: Sequence[str], state: FactState | None, at: datetime) -> tuple[str, list[object]]:
    test = {
        None: "",
        "active": " AND f.ended_at > ? AND f.active_at <= ?",
        "pending": " AND f.ended_at > ? AND (f.active_at IS NULL OR f.active_at > ?)",
        "revoked": " AND f.ended_at <= ?",
    }[state]
    return f"f.scope IN {marks(scopes)}{test}", [*scopes, *[at] * test.count("?")]


def _visible(scopes: Sequence[str], at: datetime) -> tuple[str, list[object]]:
    """Active, and neither overridden in a nearer scope nor revoked there since it was last stated."""
    where, given = _in_state(scopes, "active", at)
    for n, scope in enumerate(scopes[1:], 1):
        where += (
            " AND (f.scope != ? OR NOT EXISTS (SELECT 1 FROM facts n"
            f" WHERE n.scope IN {marks(scopes[:n])} AND n.key = f.key AND CASE WHEN n.ended_at > ?"
            " THEN n.active_at <= ? AND (n.sentence IS NULL OR f.sentence IS NULL OR n.json = f.json)"
            " ELSE n.json = f.json AND n.ended_at >= f.stated_at END))"
        )
        given += [scope, *scopes[:n], at, at]
    return where, given


def _changing(f: StoredFact) -> Row:
    sources = [[each.episode, each.step] if isinstance(each, StepSource) else each for each in f.sources]
    return (
        *(f.stated_at, f.active_at, f.expires_at, f.ended_at),
        *(f.reason, f.replaced_by, f.successes, f.failures),
        "".join("+" if ok else "-" for ok in f.recent),
        dump_value(sources) if sources else "",
        dump_value(f.terms) if f.terms else "",
    )


def _fact(row: Row) -> StoredFact:
    scope, key, id, value, sentence, created, stated, active, expires, ended = row[:10]
    reason, replaced_by, successes, failures, recent, sources, terms, ref = row[10:]
    origins = decode_json(sources, list) if sources else ()
    return StoredFact(
        scope=scope,
        key=key,
        id=id,
        json=value,
        sentence=sentence,
        created_at=decode_time(created),
        stated_at=decode_time(stated),
        active_at=None if active is None else decode_time(active),
        expires_at=None if expires is None else decode_time(expires),
        ended_at=decode_time(ended),
        reason=reason,
        replaced_by=replaced_by,
        successes=successes,
        failures=failures,
        recent=tuple(sign == "+" for sign in recent),
        sources=tuple(
            each if isinstance(each, str) else StepSource(each[0], each[1], scope) for each in origins
        ),
        terms=tuple(decode_json(terms, list)) if terms else (),
        ref=ref,
    )

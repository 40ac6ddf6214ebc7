"""No other hint may suggest what one of the user's rules forbids."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import UTC, datetime

from hardwon.memories.caching import remembered
from hardwon.memories.rules.checks.queries import armed
from hardwon.memories.rules.in_force import RulesInForce
from hardwon.memories.rules.items import holding
from hardwon.memories.rules.triggers import may_break, searched
from hardwon.records import Hint, Situation
from hardwon.store import Transaction
from hardwon.store.database import marks
from hardwon.text import actions
from hardwon.text.patterns import regex
from hardwon.text.prohibitions import Prohibition, prohibitions
from hardwon.text.words import terms

_STEM = 3  # letters, which the forms of a word share
_QUOTED = regex(r"(`+) ?(.+?) ?\1(?!`)")


def forbidden(tx: Transaction, hints: Sequence[Hint], situation: Situation) -> list[Hint]:
    rows = [(item.text, "") for _, item in holding(tx, situation.scopes, situation.user)]
    rows += tx.db.execute(
        f"SELECT heard, quote FROM rules WHERE scope IN {marks(situation.scopes)} AND heard != ''"
        " AND (expires_at IS NULL OR expires_at > ?) AND (user_id IS NULL OR user_id = ?)",
        *(*situation.scopes, datetime.now(UTC), situation.user or ""),
    )
    said = " ".join(
        each
        for hint in hints
        for each in (hint.text, *map(str, hint.actions), *actions.values([*hint.actions]))
    )
    stems = {form[:_STEM] for term in terms(said) for form in (term, term.rstrip("0123456789"))}
    # Most rules, and most of what they forbid, have no word in common with any hint.
    near = (row for row in rows if not stems.isdisjoint(_stems(*row)))
    banned = {each for row in near for each in _banned(*row) if each.subject[0][:_STEM] in stems}
    checked = _checked(tx, hints, situation)
    # A lesson that was made a rule is in the brief already.
    checked += [
        hint
        for hint in hints
        if not hint.actions and any(hint.text.startswith(f"{text} ") for text, _ in rows)
    ]
    return [hint for hint in hints if hint in checked or (banned and _suggests(hint, banned, situation))]


@remembered(2**12)
def _stems(text: str, quote: str) -> frozenset[str]:
    return frozenset(term[:_STEM] for term in terms(f"{text} {quote}"))


def _checked(tx: Transaction, hints: Sequence[Hint], situation: Situation) -> list[Hint]:
    """Those with an action that a check would hold, whatever came before it."""
    suggested = [(hint, each) for hint in hints if hint.kind != "warning" for each in hint.actions]
    found, texts = [], [searched(action) for _, action in suggested]
    for scope, id, words in (
        armed(tx, situation.scopes, situation.user, datetime.now(UTC)) if suggested else ()
    ):
        for (hint, action), text in zip(suggested, texts, strict=True):
            if may_break(words, text):
                from hardwon.memories.rules.checks.effects import Place
                from hardwon.memories.rules.checks.judging import Judge

                stored = RulesInForce(tx).find([scope], id)
                assert stored and stored.rule.check
                check = {k: v for k, v in stored.rule.check.items() if k not in ("run_first", "needs_edit")}
                if Judge(action, Place(is_present=True), tuple).breach(check, stored.rule.paths):
                    found.append(hint)
    return found


def _banned(text: str, quote: str) -> list[Prohibition]:
    """A rule that is worded as "use uv" may rest on "never pip"."""
    named = set(terms(text))
    return [*prohibitions(text), *(each for each in prohibitions(quote) if named.isdisjoint(each.subject))]


def _suggests(hint: Hint, banned: set[Prohibition], situation: Situation) -> bool:
    """To quote the agent's own call or error back to it, or to warn of a call, suggests nothing."""
    own = [*actions.values(situation.draft)]
    own += [
        text for s in situation.steps[-1:] if not s.ok for text in (*actions.values(s.action), s.observation)
    ]
    text = "" if hint.kind == "warning" else hint.text
    quoted = [each for _, each in _QUOTED.findall(text) if not any(each in mine for mine in own)]
    prose = terms(_QUOTED.sub(" ", text)) if not quoted else ()
    return any(ban.is_in(prose) or any(map(ban.covers, (*hint.actions, *quoted))) for ban in banned)

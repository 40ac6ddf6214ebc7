"""Ask an agent that has just saved a rule for its check."""

from __future__ import annotations

from datetime import UTC, datetime

from hardwon.memories.rules.tables import RuleTables, Use
from hardwon.store import Transaction
from hardwon.text.quoting import enclose_rules

FORMS = """\
--never-run "CMD" (its first words and options; repeat it for other spellings) | --never-edit "GLOB" | \
--never-write "REGEX" (RE2)
--when-run "CMD" with --needs "WORDS", --run-first "CMD" or --needs-edit "GLOB"
--at-finish with --run-first "CMD" or --needs-edit "GLOB"
Narrow any with --on-branch "NAME" or --path "GLOB".
--never-run holds in containers too. To allow CMD only there, use --when-run "CMD" --needs "docker"."""
_REQUEST = """\
Saved as {}. If a tool call alone can show that a rule is broken, add a check, which holds such calls in \
later sessions. It must hold nothing that the user allows. Reply only with a line such as
Check: {} --never-run "npm install"
or with "No check."
"""


def request(tx: Transaction, scope: str, episode: str) -> str:
    """Once for each rule with no check that this session has saved, and nothing otherwise."""
    tables = RuleTables(tx)
    session = tables.session(scope, episode)
    events = (pair for each in session for pair in tables.events_in(scope, each))
    if not (saved := dict.fromkeys(id for id, event in events if event.verb in ("learned", "proposed"))):
        return ""
    offered = {use.rule for each in session for use in tables.uses(scope, each) if use.verb == "offered"}
    found = (tables.find([scope], id) for id in saved if id not in offered)
    rules = [each.rule for each in found if each and each.heard and not each.rule.check]
    if not rules:
        return ""
    tables.use(scope, (Use(episode, 0, 0, "offered", rule.id, "", datetime.now(UTC)) for rule in rules))
    listed = ", ".join(f'{rule.id} ("{rule.text}")' for rule in rules)
    return enclose_rules([], [_REQUEST.format(listed, rules[0].id) + FORMS])

"""A step that the user corrected teaches nothing, and outweighs the earlier runs that took it too."""

from __future__ import annotations

from collections.abc import Sequence

from hardwon.records import Action, Hint, Situation, Step, StepSource
from hardwon.store import Transaction
from hardwon.store.database import containing, marks
from hardwon.text import actions, shell
from hardwon.text.patterns import regex
from hardwon.text.prohibitions import is_among, prohibitions
from hardwon.text.typed import typed_words
from hardwon.text.words import terms, words

_REACH = 400  # steps before a turn that it may speak of
_FEW = 4  # steps, for a turn to have meant each of them
_LATEST = 200  # corrections that are held against earlier runs
_REFUSAL = regex(
    r"(?i)\W*(?:(?:no+|nope|nein|non|não|нет|stop+|wrong|falsch)\s*(?:[,.!—–-]|$)"
    r"(?!\s*(?:thank|that.s (?:all|it)))"
    r"|(?:undo|revert) (?:that|this|it)\b|that.s (?:wrong|not what)|不对|不是|違う|ちがう|아니)"
)
_REPROACH = regex(
    r"(?i)\b(?:why (?:did|would) you|you should(?:n.t| not)? have|you [^.!?\n]{1,80} without|next time"
    r"|who (?:told|asked) you|i did(?:n.t| not) (?:ask|tell|say)|warum hast du|pourquoi as-tu)\b"
)
_PLAIN = regex(r"(?a)\w+")
_REMEMBERED = regex(r"(?im)^\W{0,8}(?:\d+\W+)?remember\W{0,4}[:：].*?\b(?:said|wrote)\b\W+([^\"”»」…\n]+)")


def corrected(steps: Sequence[Step]) -> dict[int, int | None]:
    """The steps that the user objected to in their next turn, each with that turn unless it meant many."""
    quotes = [
        (step.index, " ".join(words(quote)))
        for step in steps
        if step.role == "assistant"
        for quote in _REMEMBERED.findall(step.observation)
    ]
    found: dict[int, int | None] = {}
    taken: list[Step] = []
    asked = answered = False
    for step in steps:
        if step.action is not None:
            taken = [] if answered else taken
            taken.append(step)
            asked = answered = False
        elif step.role == "assistant":
            asked = step.observation.rstrip().endswith(("?", "？"))
        elif taken and (turn := typed_words(step)[:4000]):
            plain = " ".join(words(turn))
            quoted = any(at > step.index and quote in plain for at, quote in quotes)
            # "No" after a question is an answer.
            objects = bool(not (asked or answered) and _REFUSAL.match(turn))
            near = [each for each in taken if each.index >= step.index - _REACH]
            meant = _meant(turn, near, objects, quoted or bool(_REPROACH.search(turn)))
            found |= {each.index: step.index if len(meant) <= _FEW else None for each in meant} | found
            answered = True
    return found


def _meant(turn: str, taken: Sequence[Step], objects: bool, reproaches: bool) -> list[Step]:
    """Those that it forbids, or else those that it names, or else all that changed anything."""
    changes = [(step, step.action) for step in taken if step.action and not actions.only_reads(step.action)]
    banned = list(prohibitions(turn))
    forbidden = [step for step, action in changes if any(ban.covers(_heads(action)) for ban in banned)]
    if forbidden or not (objects or reproaches):
        return forbidden
    said = terms(turn)
    named = [
        step
        for step, action in changes
        if any(is_among(w, terms(_heads(action, 2))) for w in said if len(w) > 2)
    ]
    return named or [step for step, _ in changes]


def _heads(action: Action, most: int = 8) -> str:
    """An action without the prose and the files' text that it carries."""
    if not (line := actions.command_line(action)):
        return f"{getattr(action, 'name', '')} {actions.file_of(action).rpartition('/')[2]}"
    heads = ([word for word in each[:most] if " " not in word] for each in shell.commands(line))
    return "; ".join(" ".join(head) for head in heads if head[:1] != ["cd"])


def uncorrected(steps: Sequence[Step]) -> list[Step]:
    dropped = corrected(steps)
    return [step for step in steps if step.index not in dropped]


def _may_correct(step: Step) -> bool:
    if step.role == "assistant":
        return bool(_REMEMBERED.search(step.observation))
    turn = typed_words(step)[:4000]
    return bool(turn and (_REFUSAL.match(turn) or _REPROACH.search(turn) or any(prohibitions(turn))))


def note(tx: Transaction, episode: int, steps: Sequence[Step]) -> int | None:
    """Store what these new steps show to be corrected, and give the first such step."""
    if not any(map(_may_correct, steps)):
        return None
    start = steps[0].index - _REACH  # of the turns that count, each of which reaches as far again
    found = corrected(tx.episodes.steps(episode, max(0, start - _REACH)))
    sql = "SELECT step FROM corrected_steps WHERE episode = ? AND step >= ?"
    known = {step for (step,) in tx.db.execute(sql, episode, start)}
    news = {step: turn for step, turn in found.items() if step >= start and step not in known}
    _insert(tx, episode, news)
    return min(news, default=None)


def store(tx: Transaction, episode: int, found: dict[int, int | None]) -> None:
    tx.db.execute("DELETE FROM corrected_steps WHERE episode = ?", episode)
    _insert(tx, episode, found)


def _insert(tx: Transaction, episode: int, found: dict[int, int | None]) -> None:
    rows = ((episode, *pair) for pair in found.items())
    tx.db.execute_many("INSERT INTO corrected_steps (episode, step, turn) VALUES (?, ?, ?)", rows)


def overruled(tx: Transaction, hints: Sequence[Hint], situation: Situation) -> list[Hint]:
    """Hints that suggest what this user corrected, unless a later run has taught it again."""
    if not (hints := [h for h in hints if h.actions and h.sources and isinstance(h.sources[0], StepSource)]):
        return []
    # To read each step would cost more than the rest of the advice, so the database looks for its program.
    programs = {_plainest(_heads(action, 1)) for hint in hints for action in hint.actions}
    runs_one = " OR ".join(["lower(action) LIKE ? ESCAPE '!'"] * len(programs))
    rows = tx.db.execute(
        "SELECT * FROM (SELECT c.episode, c.step, c.turn FROM corrected_steps c CROSS JOIN episodes e"
        f" WHERE e.ref = c.episode AND e.scope IN {marks(situation.scopes)} AND coalesce(e.user_id, '') = ?"
        " AND c.turn IS NOT NULL ORDER BY c.episode DESC LIMIT ?) c"
        f" WHERE (SELECT {runs_one} FROM steps s WHERE s.episode = c.episode AND s.step = c.step)",
        *(*situation.scopes, situation.user or "", _LATEST, *map(containing, programs)),
    )
    found = []
    for episode, index, turn in rows:
        steps = tx.episodes.chosen(episode, [index, turn])
        if len(steps) == 2:  # or they were pruned
            found += [hint for hint in hints if _repeats(tx, hint, steps[index], steps[turn])]
    return found


def _plainest(text: str) -> str:
    """Its longest part that is stored as it is written."""
    return max(_PLAIN.findall(text), key=len, default="")


def _repeats(tx: Transaction, hint: Hint, step: Step, turn: Step) -> bool:
    done = step.action or ""
    program = _heads(done, 1)
    akin = [action for action in hint.actions if _heads(action, 1) == program]
    banned = [ban for ban in prohibitions(typed_words(turn)) if ban.covers(_heads(done))] if akin else []
    if not any(actions.same(action, done) or any(ban.covers(action) for ban in banned) for action in akin):
        return False
    runs = (tx.episodes.find(s.scope or "", s.episode) for s in hint.sources if isinstance(s, StepSource))
    return not any(run and turn.at and run.info.started_at > turn.at for run in runs)

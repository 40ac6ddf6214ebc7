"""What the experience advisor says. Whatever comes from a run is quoted."""

from __future__ import annotations

from collections.abc import Sequence

from hardwon.advisors.experience.fixes import Fix
from hardwon.advisors.experience.pitfalls import Pitfall
from hardwon.advisors.experience.playbook import Suggestion
from hardwon.advisors.experience.remedies import Remedy
from hardwon.advisors.experience.routes import Route
from hardwon.records import Action
from hardwon.text.quoting import quote


def next_step(suggestions: Sequence[Suggestion]) -> str:
    best, *others = suggestions
    runs = len(best.precedents)
    basis = "a successful run" if runs == 1 else f"{runs} successful runs"
    like = quote(best.precedents[0].route.run.trail.task, 70)
    text = f"Going by {basis} like {like}, the next step is {quote(best.action, 200)}."
    return f"{text} Otherwise: {', '.join(quote(other.action, 80) for other in others)}." if others else text


def plan(route: Route, steps: Sequence[Action]) -> str:
    return f"A plan from runs like {quote(route.run.trail.task, 70)}: {sequence(steps, 100)}."


def warning(pitfall: Pitfall) -> str:
    run = f"a run like {quote(pitfall.route.run.trail.task, 60)}"
    if pitfall.move.ok:
        return f"Take care with {quote(pitfall.action, 100)}: {run} did that and ended in failure."
    error = f" with {quote(pitfall.move.error, 100)}" if pitfall.move.error else ""
    return f"Take care with {quote(pitfall.action, 100)}: in {run} it failed{error}."


def remedy(best: Remedy, others: Sequence[Remedy], *, foreseen: bool) -> str:
    error = quote(best.fix.error or "no output", 120)
    text = f"This action failed before with {error}." if foreseen else f"The error {error} was met before."
    worked = "What got past it" if best.fix.confirmed else "What was done about it"
    if best.actions != best.fix.actions:
        worked += ", adapted"
    text += f" {worked}: {sequence(best.actions, 300 // len(best.actions))}."
    return text + "".join(f" Otherwise: {quote(other.actions[0], 120)}." for other in others)


def fix_lesson(fix: Fix) -> str:
    error = quote(fix.error or "no output")
    return f"When {quote(fix.failed_action)} fails with {error}: {sequence(fix.actions, 160)}."


def sequence(steps: Sequence[Action], limit: int) -> str:
    return ", then ".join(quote(step, limit) for step in steps)

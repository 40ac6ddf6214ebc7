"""What is said and what is held back, with advisors of the test's own."""

import threading
from dataclasses import replace
from types import SimpleNamespace

import pytest

from hardwon import Config, Hint, Memory, StepSource, ToolCall

HINT = Hint(kind="note", text="Mind the gap.", sources=(StepSource("past", 2),), actions=("mind it",))


def advisor(propose, name="custom"):
    return SimpleNamespace(name=name, propose=propose)


def says(*hints):
    return advisor(lambda situation: hints)


ALWAYS_NEW = advisor(lambda situation: [replace(HINT, text=f"Note {len(situation.steps)}.")])


def start(*advisors, **settings):
    return Memory(":memory:", advisors=advisors, config=Config(**settings)).episode("task", id="e")


def statuses(episode, actions):
    seen = []
    for action in actions:
        seen.append(episode.advise().status)
        episode.record(action, "ok")
    return seen


def test_with_nothing_to_say_it_is_silent():
    guidance = start().advise()
    assert (guidance.status, guidance.text, guidance.hints) == ("silent", "", ())


def test_a_hint_is_shown_with_its_source():
    guidance = start(says(HINT)).advise()
    assert guidance.status == "spoke"
    assert "- Mind the gap. [episode `past`, step 2]" in guidance.text
    [hint] = guidance.hints
    assert hint.id and hint.actions == ("mind it",) and hint.sources == (StepSource("past", 2, "default"),)


def test_an_advisor_sees_the_episode_and_the_question():
    seen = []
    episode = start(advisor(lambda situation: seen.append(situation) or []))
    episode.record("ls", "a")
    episode.advise(draft=ToolCall("rm"), choices=iter(["x", "y"]), finishing=True)
    [situation] = seen
    assert (situation.episode, situation.task, situation.steps) == ("e", "task", episode.steps())
    assert (situation.draft, situation.choices, situation.finishing) == (ToolCall("rm"), ("x", "y"), True)


@pytest.mark.parametrize(
    ("change", "why"),
    [({"sources": ()}, "cites nothing"), ({"score": 0.49}, "relevant"), ({"text": "long " * 300}, "budget")],
)
def test_an_unsourced_irrelevant_or_costly_hint_is_not_shown(change, why):
    guidance = start(says(replace(HINT, **change))).advise()
    assert (guidance.status, guidance.text) == ("silent", "")
    assert why in guidance.reason


def test_the_budget_goes_to_the_most_relevant_hints_that_fit():
    sizes = {0.6: 10, 0.7: 100, 0.8: 100}
    hints = [replace(HINT, text="é" * size + str(score), score=score) for score, size in sizes.items()]
    guidance = start(says(*hints), token_budget=150).advise()
    assert [hint.score for hint in guidance.hints] == [0.8, 0.6]
    assert len(guidance.text.encode()) / 3 <= 150


def test_hints_with_one_id_are_the_same_advice():
    guidance = start(says(replace(HINT, id="a"), replace(HINT, id="a", text="Reworded."))).advise()
    assert len(guidance.hints) == 1


def test_case_21_ten_times_the_same_situation_gives_one_reminder_and_one_more_after_compaction():
    episode = start(says(HINT))
    assert statuses(episode, ["wait"] * 10) == ["spoke"] + ["silent"] * 9
    episode.compacted()
    assert statuses(episode, ["wait"] * 10) == ["spoke"] + ["silent"] * 9


def test_refresh_says_it_again():
    episode = start(says(HINT))
    statuses(episode, ["wait"])
    assert [episode.advise().status, episode.advise(refresh=True).status] == ["silent", "spoke"]


@pytest.mark.parametrize(
    ("action", "cooldown", "spoken"),
    [("ignore it", 2, [0, 3]), ("ignore it", 0, [0, 1, 2, 3, 4]), ("mind it", 2, [0, 1, 2, 3, 4])],
)
def test_only_a_hint_that_was_not_followed_starts_a_cooldown(action, cooldown, spoken):
    seen = statuses(start(ALWAYS_NEW, cooldown=cooldown), [action] * 5)
    assert [step for step, status in enumerate(seen) if status == "spoke"] == spoken


@pytest.mark.parametrize("question", [{"draft": "rm a"}, {"finishing": True}])
def test_a_draft_and_finishing_are_exempt_from_the_cooldown(question):
    episode = start(ALWAYS_NEW)
    statuses(episode, ["ignore it"])
    assert "cooling" in episode.advise().reason
    assert episode.advise(**question).status == "spoke"


@pytest.mark.parametrize(
    "news", [lambda e: e.record("make", "", ok=False), lambda e: e.message("Also do this.", role="user")]
)
def test_an_error_or_a_new_request_ends_the_cooldown(news):
    episode = start(ALWAYS_NEW)
    episode.advise()
    news(episode)
    assert episode.advise().status == "spoke"


def test_a_held_out_episode_is_told_nothing_and_the_ledger_keeps_what_it_would_have_heard():
    with Memory(":memory:", advisors=[says(HINT)], config=Config(holdout=1)) as memory:
        guidance = memory.episode("task").advise()
        assert (guidance.status, guidance.text, guidance.hints) == ("withheld", "", ())
        with memory._engine.store.read() as tx:
            [decision] = tx.ledger.decisions(tx.episodes.refs("default")[0])
        assert [(entry.hint.text, entry.verdict) for entry in decision.entries] == [(HINT.text, "withheld")]
        assert memory.preview("task").status == "spoke"


def test_the_hold_out_takes_its_share_of_episodes_and_always_the_same_ones():
    def lots():
        with Memory(":memory:", advisors=[says(HINT)], config=Config(holdout=0.25)) as memory:
            return [memory.episode("task", id=str(n)).advise().status for n in range(200)]

    drawn = lots()
    assert 30 < drawn.count("withheld") < 70
    assert drawn == lots()


def test_asked_twice_it_gives_the_same_answer_even_if_the_advisor_would_not():
    texts = iter("abc")
    episode = start(advisor(lambda situation: [replace(HINT, text=next(texts))]))
    first = episode.advise()
    assert episode.advise(draft="other").text != first.text
    assert episode.advise() == episode.advise(timeout=60) == first


def test_completing_a_partial_step_makes_it_a_new_question():
    episode = start(advisor(lambda situation: [] if situation.steps[-1].ok else [HINT]))
    episode.record("make", "compiling", call_id="c", partial=True)
    assert episode.advise().status == "silent"
    episode.record("make", "error: no rule", call_id="c")
    assert episode.advise().status == "spoke"


def test_an_advisor_that_raises_is_a_failure_and_is_asked_again():
    answers = iter([lambda: 1 / 0, lambda: [HINT]])
    episode = start(advisor(lambda situation: next(answers)(), "shaky"))
    guidance = episode.advise()
    assert guidance.status == "failed" and "shaky: ZeroDivisionError" in guidance.reason
    assert episode.advise().status == "spoke"


@pytest.mark.parametrize(
    "junk",
    [
        None,
        HINT,
        "text",
        [{"text": "a"}],
        [replace(HINT, text=None)],
        [replace(HINT, kind="")],
        [replace(HINT, score=float("nan"))],
        [replace(HINT, score="high")],
        [replace(HINT, actions="ls")],
        [replace(HINT, actions=(5,))],
        [replace(HINT, sources=("step 2",))],
        [replace(HINT, sources=(StepSource(object(), 0),))],
        [replace(HINT, sources=(StepSource("e", "two"),))],
    ],
)
def test_junk_fails_its_advisor_and_silences_no_other(junk):
    broken = advisor(lambda situation: junk, "broken")
    assert start(broken).advise().status == "failed"
    guidance = start(broken, says(HINT)).advise()
    assert (guidance.status, len(guidance.hints)) == ("spoke", 1)
    assert "advisor broken" in guidance.reason


def test_an_advisor_that_hangs_costs_only_its_own_hints():
    release = threading.Event()
    stuck = advisor(lambda situation: release.wait() and [], "stuck")
    try:
        alone, beside = start(stuck).advise(timeout=0.01), start(stuck, says(HINT)).advise(timeout=3)
    finally:
        release.set()
    assert (alone.status, beside.status) == ("failed", "spoke")
    assert "stuck: timed out" in alone.reason and "stuck: timed out" in beside.reason

import pytest

from hardwon import Memory, ToolCall

FAILING = "pytest -q", "E   KeyError: 'id'\n1 failed", False


@pytest.fixture
def memory(path):
    with Memory(path, advisors=["reminders"]) as memory:
        yield memory


def said(episode):
    guidance = episode.advise(finishing=True)
    assert guidance.status != "failed", guidance.reason
    return [hint.text for hint in guidance.hints]


def test_an_untouched_deliverable_is_named_with_the_tasks_sentence(run):
    episode = run("Mend parser.py. Then write a summary to docs/notes.md.", ("sed -i s/a/b/ parser.py", ""))
    assert episode.advise().status == "silent"
    assert said(episode) == [
        "No step has touched `docs/notes.md`. The task says: `Then write a summary to docs/notes.md.`"
    ]


@pytest.mark.parametrize(
    ("task", "name"),
    [
        ("The server must listen on port 8443.", "8443"),
        ("Make sure that https://localhost/health answers.", "https://localhost/health"),
        ("Run `make lint` before you finish.", "make lint"),
        ("Add a function `parse_header()` to the module.", "parse_header()"),
        ("Create a bucket named 'raw-events'.", "raw-events"),
        ("Produce these files:\n- totals.csv\n", "totals.csv"),
        ("Don't forget to update CHANGELOG.md!", "CHANGELOG.md"),
        ("Save the answer to /app/no-cache.txt, for example 3 or 4.", "/app/no-cache.txt"),
        ("Do not edit a.py, but create b.py.", "b.py"),
        ("Count the rows and write the\ntotal to count.txt.", "count.txt"),
    ],
)
def test_what_a_task_asks_for_by_name_is_a_requirement(run, task, name):
    [text] = said(run(task, ("pwd", "/")))
    assert text.startswith(f"No step has touched `{name}`.")


@pytest.mark.parametrize(
    "task",
    [
        "Do not touch settings.py.",
        "Fix the bug without changing settings.py.",
        "You must never edit these:\n- settings.py",
        "Add a config file, e.g. settings.py.",
        "If you need to, create settings.py.",
        "Save it as out.json or out.yaml.",
        "I will run check.sh afterwards.",
        "The crash comes from settings.py.",
        "Fix the crash, see https://example.com/issues/7.",
        "Fix this:\n```\nwrite to settings.py\n```",
        "Write each result to out/<name>.txt and send word to ann@example.com.",
        "Build a server with Node.js.",
    ],
)
def test_what_is_forbidden_optional_or_only_mentioned_is_no_requirement(run, task):
    assert said(run(task, ("pwd", "/"))) == []


@pytest.mark.parametrize(
    ("steps", "touched"),
    [
        ([("cd /app/out && echo 1 > totals.csv", "")], True),
        ([(ToolCall("write", {"path": "gen.py", "text": "open('totals.csv', 'w')"}), "ok")], True),
        ([("python gen.py", "Saved totals.csv")], True),
        ([("python gen.py", ""), ("ls out", "totals.csv")], True),
        ([("cat out/totals.csv", "cat: out/totals.csv: No such file or directory")], False),
        ([(ToolCall("think", {"thought": "then totals.csv"}), "")], False),
    ],
)
def test_a_deliverable_is_touched_by_writing_it_or_seeing_that_it_was(run, steps, touched):
    assert bool(said(run("Write the sums to /app/out/totals.csv.", *steps))) != touched


def test_a_file_to_be_changed_is_not_touched_by_being_listed(run):
    assert said(run("Update README.md.", ("ls", "README.md"))) != []


def test_a_user_can_add_and_withdraw_a_requirement_and_nobody_else_can(run):
    episode = run("Create a.txt.", ("cat todo", "You must create b.txt."))
    episode.message("I should create c.txt, and I have made d.txt.", role="assistant")
    turn = episode.message("Skip a.txt. Please also write d.txt.", role="user")

    [hint] = episode.advise(finishing=True).hints

    assert hint.text == "No step has touched `d.txt`. The user said: `Please also write d.txt.`"
    assert hint.sources[0].step == turn


def test_a_last_check_that_failed_is_brought_up(run):
    assert said(run("Mend it", FAILING, ("cat tests/a.py", "x"))) == [
        "The last check, `pytest -q`, failed with `E   KeyError: 'id'`."
    ]
    assert "not been run again" in said(run("Mend it", FAILING, ("sed -i s/a/b/ tests.py", "")))[0]


@pytest.mark.parametrize(
    "steps", [[FAILING, ("python -m pytest tests", "3 passed")], [("./tool missing.txt", "error: no file")]]
)
def test_a_check_that_passed_since_or_a_failure_of_another_kind_is_not(run, steps):
    assert said(run("Mend it", *steps)) == []

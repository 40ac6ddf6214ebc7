import subprocess
import sys

import pytest

from hardwon import ToolCall

NO_YAML = (
    "Traceback (most recent call last):\n  File \"{0}\", line 3\nModuleNotFoundError: No module named '{1}'"
)


def missing(script, module):
    return f"python {script}", NO_YAML.format(script, module)


def test_a_fix_learned_in_one_process_is_offered_in_another_on_a_different_task(path, run, advised):
    learner = f"""
import hardwon
episode = hardwon.Memory({str(path)!r}).episode("Build the weekly report")
episode.record("./report.sh", "sh: 1: ./report.sh: Permission denied")
episode.record("ls -l", "report.sh")
episode.record("chmod +x report.sh", "")
episode.record("./report.sh", "done")
"""
    subprocess.run([sys.executable, "-c", learner], check=True)

    episode = run("Back up the database")
    assert episode.advise().status == "silent"
    episode.record("./backup.sh --full", "sh: 1: ./backup.sh: Permission denied")
    assert advised(episode) == ["chmod +x backup.sh", "./backup.sh --full"]
    assert run("Write a poem", ("cat poem.txt", "cat: poem.txt: Is a directory")).advise().status == "silent"


@pytest.mark.parametrize(
    ("past", "failure", "expected"),
    [
        pytest.param(
            [missing("a.py", "tabulate"), ("pip install tabulate", "ok"), ("python a.py", "ok")],
            missing("tools/b.py", "rich"),
            ["pip install rich", "python tools/b.py"],
            id="a name in the error is rebound",
        ),
        pytest.param(
            [missing("a.py", "yaml"), ("pip install pyyaml", "ok")],
            missing("b.py", "yaml"),
            ["pip install pyyaml"],
            id="no retry",
        ),
        pytest.param(
            [("python a.py", "bash: python: command not found"), ("python3 a.py", "ok")],
            ("python b.py", "bash: line 1: python: command not found"),
            ["python3 b.py"],
            id="the action is replaced",
        ),
        pytest.param(
            [
                ("jq . a.json", "bash: jq: command not found"),
                ("apt-get install -y jq", "ok"),
                ("jq . a.json", "{}"),
            ],
            ("tree src", "bash: tree: command not found"),
            ["apt-get install -y tree", "tree src"],
            id="another missing program",
        ),
        pytest.param(
            [
                ("apt install jq", "E: Could not open lock file: Permission denied"),
                ("sudo apt install jq", "ok"),
            ],
            ("apt install curl", "E: Could not open lock file: Permission denied"),
            ["sudo apt install curl"],
            id="the action is wrapped",
        ),
        pytest.param(
            [("npm start", "Error: listen EADDRINUSE :::3000"), ("pkill node", ""), ("npm start", "up")],
            ("yarn dev", "Error: listen EADDRINUSE :::3000"),
            ["pkill node", "yarn dev"],
            id="the fix shares no word with the error",
        ),
        pytest.param(
            [("fetch a", "error: upstream timed out after 3012ms"), ("fetch a", "ok")],
            ("fetch b", "error: upstream timed out after 2998ms"),
            ["fetch b"],
            id="a plain retry",
        ),
        pytest.param(
            [
                (ToolCall("book", {"flight": "HAT1"}), "Error: payment method is required"),
                (ToolCall("book", {"flight": "HAT1", "payment": "card"}), "booked"),
            ],
            (ToolCall("book", {"flight": "HAT22"}), "Error: payment method is required"),
            [ToolCall("book", {"flight": "HAT22", "payment": "card"})],
            id="a tool call",
        ),
        pytest.param(
            [("make test", "error: rules are stale", False), ("make regen", "ok"), ("make test", "ok")],
            ("make lint", "error: rules are stale", False),
            ["make regen", "make lint"],
            id="a like command that is no retry",
        ),
        pytest.param(
            [
                ("部署 billing", "错误：配置文件被锁定", False),
                ("unlock-config", ""),
                ("部署 billing", "完成"),
            ],
            ("部署 search", "错误：配置文件被锁定", False),
            ["unlock-config", "部署 search"],
            id="another script",
        ),
        pytest.param(
            [("git push", "fatal: The branch login has no upstream."), ("git push -u origin login", "ok")],
            ("git push", "fatal: The branch signup has no upstream."),
            ["git push -u origin signup"],
            id="the correction takes a name from the error",
        ),
        pytest.param(
            [
                ("touch out/q1/a", "touch: out/q1/a: No such file or directory"),
                ("mkdir -p out/q1", ""),
                ("touch out/q1/a", ""),
            ],
            ("touch backup/z", "touch: backup/z: No such file or directory"),
            ["mkdir -p backup", "touch backup/z"],
            id="a parent folder",
        ),
        pytest.param(
            [("fetch a", "error: upstream timed out"), ("rm old.pdf", ""), ("fetch a", "ok")],
            ("fetch b", "error: upstream timed out"),
            ["fetch b"],
            id="what happened while a passing error cleared",
        ),
    ],
)
def test_the_fix_is_rebound_to_the_present_failure(run, advised, past, failure, expected):
    run("An earlier task", *past)
    assert advised(run("Something else entirely", failure)) == expected


@pytest.mark.parametrize(
    ("past", "failure"),
    [
        pytest.param(
            [missing("a.py", "cv2"), ("pip install opencv-python", "ok"), ("python a.py", "ok")],
            missing("a.py", "requests"),
            id="the fix was for another module",
        ),
        pytest.param(
            [("call /a", "HTTP 401 request failed"), ("login", "ok"), ("call /a", "ok")],
            ("call /a", "HTTP 503 request failed"),
            id="another status",
        ),
        pytest.param(
            [("make all", "", False), ("make clean", ""), ("make all", "ok")],
            ("grep x y", "", False),
            id="no error text and another command",
        ),
        pytest.param(
            [("git push", "fatal: no upstream branch"), ("git push -u origin main", "ok")],
            ("git push", "fatal: could not read Username"),
            id="the same command and another error",
        ),
        pytest.param(
            [("serve", "error: address is in use"), ("lsof -t", "4312"), ("kill 4312", ""), ("serve", "up")],
            ("serve", "error: address is in use"),
            id="the fix names a process of another run",
        ),
    ],
)
def test_a_fix_for_something_else_is_not_offered(run, advised, past, failure):
    run("An earlier task", *past)
    assert advised(run("Something else entirely", failure)) == []


def test_looking_around_after_an_error_is_no_fix(memory, run):
    run("Start it", ("./app", "error: config.yml is invalid"), ("cat config.yml", "a: b"), ("ls", "app"))
    assert memory.lessons.list() == []


def test_a_guess_is_taken_back_when_the_error_returns(memory, run):
    episode = run("Start it", ("./app", "error: port is taken"), ("touch x", ""))
    assert len(memory.lessons.list()) == 1
    episode.record("./app", "error: port is taken")
    assert memory.lessons.list() == []
    episode.record("free-port", "")
    episode.record("./app", "up")
    assert [lesson.actions for lesson in memory.lessons.list()] == [("free-port", "./app")]


def test_a_step_that_ran_beside_the_failure_is_not_its_fix(memory):
    episode = memory.episode("Start it")
    episode.record("./app", "error: port is taken", batch="1")
    episode.record("free-port", "", batch="1")
    assert memory.lessons.list() == []


def test_each_failure_of_a_batch_gets_its_fix(memory, run, advised):
    run("An earlier task", missing("a.py", "rich"), ("pip install rich", "ok"), ("python a.py", "ok"))
    episode = memory.episode("Something else")
    episode.record(*missing("b.py", "click"), batch="1")
    episode.record("ls", "b.py", batch="1")
    assert advised(episode)[0] == "pip install click"


def test_one_fix_seen_in_two_runs_is_one_lesson(memory, run):
    for task in ("One task", "Another task"):
        run(task, missing("a.py", "rich"), ("pip install rich", "ok"), ("python a.py", "ok"))
    [lesson] = memory.lessons.list()
    assert (lesson.kind, lesson.support, len(lesson.sources)) == ("fix", 2, 2)


def test_feedback_puts_the_better_of_two_fixes_first(memory, run, advised):
    failure = "./app", "error: the port is taken"
    for cure in ("free-port", "reboot-port"):
        run("An earlier task", failure, (cure, ""), ("./app", "up"))
    [hint] = run("Something else", failure).advise().hints
    memory.feedback(hint.id, ok=False)
    assert advised(run("Something else", failure))[0] != hint.actions[0]


@pytest.mark.parametrize(
    "steps",
    [
        [("C-c", "KeyboardInterrupt", False), ("touch x", ""), ("C-c", "")],
        [("grep x a", "", False), ("touch b", ""), ("grep x a", "x")],
        [missing("a.py", "rich"), ("ls", ""), ("python -c 'import rich'", "")],
        [missing("a.py", "rich"), ("ls", ""), ("./draw-rich-table.sh", "")],
        [("python try_it.py", "KeyError: 'id'"), ("ls", ""), ("python try_it_again.py", "ok")],
    ],
    ids=["an interruption", "an empty search", "a look", "the task going on", "another script"],
)
def test_what_merely_followed_a_failure_is_no_fix(memory, run, steps):
    run("An earlier task", *steps)
    assert memory.lessons.list() == []


def test_a_change_of_folder_is_no_part_of_a_correction(run, advised):
    denied = "bash: ./{}: Permission denied".format
    run("One", ("cd /a && ./a.sh", denied("a.sh")), ("cd /a && chmod +x ./a.sh && ./a.sh", "ok"))
    assert advised(run("Another", ("./b.sh", denied("b.sh")))) == ["chmod +x ./b.sh && ./b.sh"]


def test_running_a_test_again_after_an_edit_is_not_warned_of(run):
    failure, edit = ("pytest tests", "E   KeyError: 'id'"), ("sed -i s/a/b/ app.py", "")
    narrowed = run("Mend it", failure, ("pytest tests -k other", "1 passed"), edit)
    assert narrowed.advise(draft="pytest tests").status == "silent"
    assert run("Mend another", ("pytest tests", "ok"), edit).advise(draft="pytest tests").status == "silent"


def test_a_name_in_the_error_is_never_rebound_into_a_program(run, advised):
    failure = "python -m pip install rich", "python: No module named pip", False
    run("Draw a table", failure, (". .venv/bin/activate && pip install rich", ""), (failure[0], "ok"))
    assert advised(run("Test it", ("python -m pytest", "python: No module named pytest", False))) == []


def test_a_guess_at_a_fix_does_not_bring_its_own_arguments_along(run, advised):
    error = "bash: .venv/bin/pip: No such file or directory"
    run("Read the table", (".venv/bin/pip install pyarrow", error), ("uv pip install pyarrow", "ok"))
    assert advised(run("Fit a curve", (".venv/bin/pip install pyarrow", error))) == ["uv pip install pyarrow"]
    assert "uv pip install pyarrow" not in advised(
        run("Train", (".venv/bin/pip install torch pillow", error))
    )


def test_a_run_is_not_told_to_make_its_own_edit_again(run):
    edit = ToolCall("edit", {"path": "main.c", "old": "int a\nint b", "new": "int a;\nint b;"})
    failure = "gcc main.c", "main.c:1:6: error: expected ';' before 'int'"
    episode = run("Mend main.c", failure, (edit, "edited"), ("gcc main.c", ""), failure)
    assert "fix" not in [hint.kind for hint in episode.advise().hints]


def test_a_program_is_not_rebound_inside_a_longer_version_of_its_name(run, advised):
    retry = "PYTHONPATH=/opt/python3.13 {} {}"
    error = "ImportError: the shared libraries are not on the path"
    run("Plot", ("python3 a.py", error, False), (retry.format("python3", "a.py"), "ok"))
    assert advised(run("Sum", ("python b.py", error, False))) == [retry.format("python", "b.py")]


def test_revoking_a_fix_silences_its_copies_from_the_runs_that_followed_it(memory, run, advised):
    def denied(name):
        return f"./{name}.sh", f"sh: 1: ./{name}.sh: Permission denied"

    for name in ("report", "backup"):
        run(f"Start the {name}", denied(name), (f"chmod +x {name}.sh", ""), (f"./{name}.sh", "done"))
    lesson, _ = memory.lessons.list(kind="fix")
    memory.lessons.revoke(lesson.id, reason="ask the owner first")
    assert advised(run("Tidy up", denied("tidy"))) == []
    memory.lessons.restore(lesson.id)
    assert advised(run("Tidy up", denied("tidy"))) == ["chmod +x tidy.sh", "./tidy.sh"]


@pytest.mark.parametrize(("failed", "worked"), [("←", "→"), ("> ?", "> help")])
def test_a_step_can_follow_a_failed_action_that_has_no_words(memory, run, failed, worked):
    run("Reach the exit", (failed, "A wall", False), (worked, "Done"))
    assert memory.episodes()[0].steps == 2


def test_a_folder_that_was_wiped_is_never_rebound_to_another(run, advised):
    def exists(folder):
        return f"mkdir {folder}", f"mkdir: cannot create directory '{folder}': File exists"

    run("Build the site", exists("build"), ("rm -rf build", ""), ("mkdir build", ""))
    assert advised(run("Start a project", exists("src"))) == []
    [hint] = run("Build the docs", exists("build")).advise().hints
    assert hint.actions == ("rm -rf build", "mkdir build") and "adapted" not in hint.text


@pytest.mark.parametrize(
    "fix",
    [
        ['rm -rf "build"', "mkdir build"],
        ["/bin/rm -r /app/build", "mkdir build"],
        ["rm -rf $PWD/build", "mkdir build"],
        ["rm -rf build && mkdir build"],
    ],
)
def test_a_wiped_folder_is_known_however_it_is_written(run, advised, fix):
    error = "mkdir: cannot create directory '{}': File exists".format
    run("Build the site", ("mkdir build", error("build")), *((step, "") for step in fix))
    assert advised(run("Start a project", ("mkdir src", error("src")))) == []
    assert advised(run("Build the docs", ("mkdir build", error("build")))) == fix


def test_a_folder_that_the_agent_set_out_to_delete_is_rebound(run, advised):
    error = "rm: cannot remove '{}': Is a directory".format
    run("Tidy the site", ("rm build", error("build")), ("rm -r build", ""))
    assert advised(run("Free some space", ("rm cache", error("cache")))) == ["rm -r cache"]


@pytest.mark.parametrize("option", ["--force", "-f", "--force-with-lease"])
def test_a_forced_push_is_never_rebound_to_another_branch(run, advised, option):
    def rejected(branch):
        return f"git push origin {branch}", "error: failed to push some refs"

    forced = f"git push {option} origin feat-a"
    run("Tidy the commits", rejected("feat-a"), (forced, "forced update"))
    assert advised(run("Release the app", rejected("main"))) == []
    assert advised(run("Reword a commit", rejected("feat-a"))) == [forced]


@pytest.mark.parametrize("install", ["pip install requests==2.31.0", "poetry add requests@^2.31"])
def test_a_pinned_version_is_not_carried_to_another_package(run, advised, install):
    run("Fetch the feed", missing("a.py", "requests"), (install, "ok"), ("python a.py", "ok"))
    assert advised(run("Serve the site", missing("b.py", "flask"))) == []
    assert advised(run("Call the shop", missing("b.py", "requests"))) == [install, "python b.py"]


def test_a_fix_that_two_calls_taught_is_found_for_each_among_many_like_errors(run, advised):
    def lacks(module):
        return f"ModuleNotFoundError: No module named '{module}'"

    def probe(module):
        return f"python3 -c \"import {module}; print('imported successfully')\""

    train = "python3 run.py --model roberta --task glue"
    for n in range(14):
        mended = f"/opt/env{'abcdefghijklmn'[n]}/bin/{probe('datasets')}"
        run(
            f"Probe {n}",
            (probe("datasets"), "ImportError: no module named 'datasets' is frozen"),
            (mended, "fine"),
        )
    for n in range(30):
        run(f"Chore {n}", (f"chore{n} go", f"error: lock{n} is held"), (f"chore{n} go --wait{n}", "ok"))
    run("Train", (train, lacks("datasets")), (f"/usr/local/bin/{train}", "trained"))
    run("Probe", (probe("datasets"), lacks("datasets")), (f"/usr/local/bin/{probe('datasets')}", "fine"))

    for call in (train, probe("datasets")):
        assert advised(run("Go on", (call, lacks("datasets")))) == [f"/usr/local/bin/{call}"]

"""`hardwon.evaluate`. Each agent runs in a process of its own, so it reports through its score or a file."""

import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import pytest
from waiting import is_gone, until

from hardwon import InvalidInputError, Memory, Task, evaluate

ROOT = Path(__file__).parents[2]
HOSTS = ("alpha", "bravo", "carol", "delta")
TASKS = [f"Deploy the service svc{n}" for n in range(10)]
LESSON = "Deploy the service first"


def deployer(task, episode, right="carol", guess=None):
    """It has one try, but for the lesson, where it tries until one works."""
    name = str(task).split()[3]
    options = [f"deploy {name} --host {host}" for host in guess or random.sample(HOSTS, len(HOSTS))]
    advised = [action for hint in episode.advise().hints for action in hint.actions]
    told = [option for option in options if option.split()[-1] in str(task)]
    for action in (told + advised[:1] + options)[: 5 if name in ("first", "second") else 1]:
        ok = action.endswith(right)
        episode.record(action, "deployed" if ok else "error: no such host", ok=ok)
        if ok:
            return 1
    return 0


def test_a_gain_is_found_traced_to_its_lesson_and_gone_without_it():
    report = evaluate(deployer, TASKS, learn=[LESSON], arms=["off", "on", "knock-out"], jobs=2)
    result, on = report.to_json(), report.deltas["on"]
    assert (report.arms["on"]["score"], report.arms["on"]["n"]) == (1, 10)
    assert (on["verdict"], on["worse"], on["more_runs"]) == ("helps", 0, 0)
    assert on["low"] < on["mean"] == pytest.approx(1 - report.arms["off"]["score"])
    assert report.arms["on"]["mechanism"] == {"save": 1, "retrieve": 1, "apply": 1}
    assert result["knock_outs"]["knock-out"]["removed"] == on["better"]
    [memory] = result["memories"]
    assert (memory["shown"], memory["better"], memory["proven"]) == (10, on["better"], on["better"])


def test_case_25_off_against_off_gains_nothing_and_a_planted_bad_lesson_harms():
    def agent(task, episode):
        if task == LESSON:
            episode.record("deploy first --host alpha", "deployed")
            return 1
        return deployer(task, episode, guess=["carol"])

    report = evaluate(agent, TASKS[:7], learn=[LESSON], arms=["off", "off", "on"])
    assert [(d["mean"], d["verdict"]) for d in report.deltas.values()] == [
        (0, "not yet known"),
        (-1, "harms"),
    ]
    worse = report.to_json()["regressions"]
    assert [each["text"] for each in worse] == TASKS[:7]
    assert "--host alpha" in worse[0]["hints"][0]["text"]
    assert "episode learn-1, step 0" in worse[0]["hints"][0]["sources"][0]


def test_each_control_takes_away_what_it_should():
    def agent(task, episode):
        if task.role != "near":
            with Memory() as memory:
                memory.facts.set("deploy.host", task.data["host"])
        return deployer(task, episode, right=task.data.get("host", "carol"), guess=HOSTS)

    learn = [Task(LESSON, data={"host": "bravo"})]
    learn.append(Task("Deploy the service second", role="update", data={"host": "carol"}))
    task = Task(TASKS[0], answer="To carol.", needs=["carol"], stale=["bravo"])
    controls = ["placebo", "empty", "stale", "visible", "corrupt"]
    report = evaluate(agent, [task], learn=learn, arms=["off", "on", *controls])
    arms = report.arms
    assert [arm for arm in arms if arms[arm]["score"]] == ["on", "visible", "rerun"]
    assert arms["placebo"]["tokens"] == arms["on"]["tokens"] > 0
    assert arms["on"]["mechanism"] == dict.fromkeys(("save", "retrieve", "apply", "update"), 1)
    assert set(arms["empty"]["mechanism"].values()) == set(arms["stale"]["mechanism"].values()) == {0}
    hosts = {arm: report.outcomes[arm][0].transcript[0].action.split()[-1] for arm in ("stale", "corrupt")}
    assert hosts["stale"] == "bravo" and hosts["corrupt"] not in HOSTS


def test_the_links_of_learning_are_scored_apart():
    def deaf(task, episode):
        episode.advise()
        episode.record("deploy first --host carol" if task == LESSON else "sleep 1", "ok")
        return 1

    heard, unheard = (
        evaluate(deaf, [task], learn=[LESSON], arms=["on"]) for task in (TASKS[0], "Bake a pie")
    )
    assert heard.arms["on"]["mechanism"] == {"save": 1, "retrieve": 1, "apply": 0}
    assert unheard.arms["on"]["mechanism"] == {"save": 1, "retrieve": 0, "apply": 0}
    mute = evaluate(lambda task, episode: 1, TASKS[:1], learn=[LESSON], arms=["on"])
    assert mute.arms["on"]["mechanism"] == {"save": 0, "retrieve": 0, "apply": 0}


def test_a_lucky_win_is_not_credited_to_a_knock_out(tmp_path):
    def agent(task, episode):
        with (tmp_path / "calls").open("a") as calls:
            calls.write(".")
        return (tmp_path / "calls").read_text() == ".."

    found = evaluate(agent, TASKS[:1], arms=["off", "on", "knock-out"]).to_json()["knock_outs"]["knock-out"]
    assert (found["wins"], found["repeated"], found["removed"], found["share"]) == (1, 0, 0, None)


def test_nothing_but_the_store_reaches_one_run_from_another(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setenv("HARDWON_STORE", str(tmp_path / "mine.db"))
    seen, lock = [], threading.Lock()  # a closure, and one that no pickle could carry

    def agent(task, episode):
        folders = Path.cwd(), Path.home(), tempfile.gettempdir(), os.environ.get("XDG_DATA_HOME", ".")
        notes = [Path(folder, "note") for folder in folders]
        with lock, Memory() as memory:
            leaks = [*seen, *filter(Path.exists, notes), os.environ.get("NOTE"), memory.facts.get("tested")]
            memory.facts.set("tested" if task != LESSON else "taught", True)
            remembers = memory.facts.get("taught") is not None
        seen.append(task)
        os.environ["NOTE"] = "left"
        for note in notes:
            note.touch()
        return 0 if any(leaks) else 1 if remembers else 0.5

    report = evaluate(agent, TASKS[:2], learn=[LESSON])
    assert [arm["score"] for arm in report.arms.values()] == [0.5, 1]
    assert (seen, list(tmp_path.iterdir())) == ([], [])


def test_arms_share_a_seed_repeats_do_not_and_the_task_is_the_unit():
    def agent(task, episode):
        return random.random()

    report = evaluate(agent, TASKS[:2], repeats=2)
    off, on = ([run.score for run in runs] for runs in report.outcomes.values())
    assert off == on and len(set(on)) == 4
    assert (report.arms["on"]["n"], report.arms["on"]["tasks"], report.deltas["on"]["tasks"]) == (4, 2, 2)
    assert evaluate(agent, TASKS[:2], repeats=2, jobs=3) == report != evaluate(agent, TASKS[:2], seed=1)


def test_numpy_is_seeded_though_the_agent_is_the_first_to_import_it():
    script = """
from hardwon import evaluate

def agent(task, episode):
    import numpy
    return numpy.random.random()

print(evaluate(agent, ["a"]).deltas["on"]["mean"])
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "0.0"


def test_a_family_learns_from_its_own_lessons_and_from_those_for_all():
    def agent(task, episode):
        with Memory() as memory:
            known = {fact.key for fact in memory.facts.list()}
            memory.facts.set(task.text, 1)
        return task.data.get("knows") == known

    tasks = [Task("test", family=name, data={"knows": {"all", name}}) for name in ("a", "b")]
    tasks += [Task(name, family=name, role="learn") for name in ("a", "b")]
    report = evaluate(
        agent, tasks, learn=["all", Task("cold", role="cold", data={"knows": set()})], arms=["on"]
    )
    assert (report.arms["on"]["score"], report.to_json()["teaching"]["cold"]["score"]) == (1, 1)


def test_checks_overrule_the_agent_and_what_it_spent_is_added_up():
    async def agent(task, episode):
        await episode.record("copy", "done")
        Path("out.txt").write_text(Path("in/a.txt").read_text() + Path("b.txt").read_text())
        with Memory() as memory:
            memory.facts.propose("port", 80)
        return {"answer": 42, "input_tokens": 100, "cost": 0.5}

    given = {"files": {"in/a.txt": "a"}, "setup": "echo b > b.txt"}
    checks = ["grep -q ab out.txt", "false", lambda answer: answer / 168]
    report = evaluate(agent, [Task("Copy", check=check, **given) for check in checks], arms=["on"])
    assert [run.score for run in report.outcomes["on"]] == [1, 0, 0.25]
    wanted = {"input_tokens": 100, "cost": 0.5, "steps": 1, "review": 1, "errors": 0}
    assert wanted.items() <= report.arms["on"].items()


def test_of_a_score_and_an_answer_only_a_check_reads_the_answer():
    tasks = ["Count", Task("Count", check=lambda answer: answer / 2)]
    report = evaluate(lambda task, episode: {"score": 0, "answer": 1}, tasks, arms=["on"])
    assert [run.score for run in report.outcomes["on"]] == [0, 0.5]


@pytest.mark.heavy
def test_a_run_that_crashes_or_hangs_stays_in_its_arm_and_leaves_no_process(tmp_path):
    def agent(task, episode):
        episode.record("begin", "ok")
        print("token=ghp_" + "a1B2" * 9)
        if task.text == "hang":
            (tmp_path / "pid").write_text(str(subprocess.Popen(["sleep", "600"]).pid))
            time.sleep(600)
        if task.text == "spoil":
            Path(os.environ["HARDWON_STORE"]).write_bytes(b"junk" * 2000)
            os._exit(0)
        endings = {"raise": lambda: 1 / 0, "exit": lambda: os._exit(3), "junk": lambda: 7, "work": lambda: 1}
        return endings[task.text]()

    tasks = [Task("hang", timeout=15), *map(Task, ("raise", "exit", "junk", "spoil", "work"))]
    report = evaluate(agent, tasks, arms=["on"], jobs=2)
    assert {"n": 6, "errors": 5, "hung": 1, "score": 1 / 6}.items() <= report.arms["on"].items()
    causes = "stopped after 15 s", "ZeroDivisionError", "status 3", "from 0 to 1, not 7", ""
    assert all(cause in error for cause, error in zip(causes, report.errors(), strict=True))
    hung = report.outcomes["on"][0]
    assert (hung.transcript[0].action, hung.output) == ("begin", "token=[REDACTED]")
    until(lambda: is_gone((tmp_path / "pid").read_text()))


SCRIPT = """
import os, signal, sys
from hardwon import evaluate
from evaluation.test_evaluate import LESSON, TASKS, Path, deployer

def agent(task, episode):
    with open(os.environ["CALLS"], "a") as calls:
        print(os.getpid(), file=calls)
    if len(Path(os.environ["CALLS"]).read_text().split()) == 4:
        os.kill(os.getppid(), signal.SIGKILL)
        signal.pause()
    return deployer(task, episode)

evaluate(agent, TASKS[:3], learn=[LESSON], out="out")
"""


@pytest.mark.heavy
def test_a_run_that_is_killed_and_resumed_gives_the_report_of_an_unbroken_one(tmp_path):
    Path("script.py").write_text(SCRIPT)
    calls = tmp_path / "calls"
    variables = os.environ | {
        "CALLS": str(calls),
        "PYTHONPATH": str(ROOT / "tests"),
        "TMPDIR": str(tmp_path),
    }
    assert subprocess.run([sys.executable, "script.py"], env=variables, check=False).returncode == -9
    until(lambda: is_gone(calls.read_text().split()[-1]))
    with Path("out/runs.jsonl").open("a") as runs:
        runs.write('{"task": "task-2", "rep')
    subprocess.run([sys.executable, "script.py"], env=variables, check=True)

    resumed = json.loads(Path("out/report.json").read_text())
    unbroken = evaluate(deployer, TASKS[:3], learn=[LESSON]).to_json()
    assert resumed | {"timing": 0, "actor": 0} == unbroken | {"timing": 0, "actor": 0}
    assert len(calls.read_text().split()) == 1 + 6 + 1


class Steady:
    def __init__(self, score):
        self.score, self.lock = score, threading.Lock()

    def __call__(self, task, episode):
        return self.score


def enclosing(score):
    def agent(task, episode):
        return score if task else agent("again", episode)

    return agent


@pytest.mark.parametrize("make", [Steady, enclosing, lambda score: Steady(score).__call__])
def test_saved_runs_serve_the_same_agent_and_no_other(make, caplog):
    scores = [evaluate(make(n), ["a"], arms=["on"], out="out").arms["on"]["score"] for n in (0, 0, 1)]
    assert scores == [0, 0, 1]
    assert [record.message.split()[0] for record in caplog.records] == ["resuming", "starting"]
    assert json.loads(Path("out/runs.previous.jsonl").read_text())["score"] == 0


def test_a_folder_that_cannot_be_made_is_refused_before_any_run():
    Path("file").touch()
    with pytest.raises(InvalidInputError, match="the runs cannot be saved in file/out"):
        evaluate(Steady(1), ["a"], out="file/out")


def test_saved_runs_do_not_outlive_the_ranker_that_made_them(monkeypatch, caplog):
    monkeypatch.setenv("HARDWON_RANKER", "ranker.npz")
    for weights in ("first", "first", "trained again"):
        Path("ranker.npz").write_text(weights)
        evaluate(Steady(1), ["a"], arms=["off"], out="out")
    assert [record.message.split()[0] for record in caplog.records] == ["resuming", "starting"]


@pytest.mark.parametrize(
    ("arguments", "fix"),
    [
        ({"agent": lambda task: 1}, r"function of \(task, episode\)"),
        ({"tasks": "one task"}, "must be a list"),
        ({"tasks": []}, "at least one task"),
        ({"tasks": [3]}, "cannot hold"),
        ({"tasks": [Task("a", id="x"), Task("b", id="x")]}, "id 'x'"),
        ({"learn": [Task("a", role="far")]}, "move it"),
        ({"repeats": 0}, "at least 1"),
        ({"arms": ["off", "of"]}, "off, on, static"),
        ({"arms": ["off", "stale"]}, "add a task"),
        ({"arms": ["off", "visible"]}, "answer"),
        ({"arms": ["off", "knock-out"]}, "off,on,knock-out"),
        ({"arms": ["rerun", "on"]}, "no baseline"),
    ],
)
def test_bad_arguments_are_refused_before_any_run(arguments, fix):
    with pytest.raises(InvalidInputError, match=fix):
        evaluate(**{"agent": deployer, "tasks": TASKS, "out": "out"} | arguments)
    assert not Path("out").exists()


@pytest.mark.parametrize("fields", [{"text": " "}, {"files": {"../a": ""}}, {"needs": "one"}, {"timeout": 0}])
def test_a_task_that_cannot_work_is_refused(fields):
    with pytest.raises(InvalidInputError, match=next(iter(fields))):
        Task(**{"text": "Do it"} | fields)


@pytest.mark.heavy
def test_the_example_is_short_and_finds_its_gain():
    example = ROOT / "examples" / "evaluate.py"
    done = subprocess.run([sys.executable, example], capture_output=True, text=True, check=True)
    assert len(example.read_text().splitlines()) < 30
    assert "(helps)" in done.stdout
    assert Path("proof/report.html").is_file()

import json
import random
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from hardwon import Config, ConfigError, Memory
from hardwon.cli import main
from hardwon.lab.training.ranker import run
from hardwon.memories.history.recall.weights import Weights

NAMES = ["acme", "globex", "initech", "hooli", "umbrella", "wonka"]
QUICK = "--starts", 2, "-k", 1, "--edge-updates", 5, "--updates", 40, "--draws", 16, "--learning-rate", 0.3


@pytest.fixture
def tasks(path):
    """Each customer's total is on the step after its name."""
    draw, tasks = random.Random(0), []
    with Memory(path) as memory:
        for number in range(10):
            episode = memory.episode("Check the ledger", id=f"run-{number}")
            for name in draw.sample(NAMES, len(NAMES)):
                tasks.append(
                    {"episode": episode.id, "query": f"{name} total", "answer": draw.randrange(10**5)}
                )
                episode.record("open", f"customer {name}")
                episode.record("expand", f"total {tasks[-1]['answer']}")
    write(*tasks)
    return tasks


@pytest.fixture
def train(monkeypatch, path):
    monkeypatch.setenv("HARDWON_STORE", str(path))
    monkeypatch.setattr(sys, "path", list(sys.path))

    def invoke(*args, status=0):
        result = CliRunner().invoke(main, ["train", "ranker", "--out", "r.npz", *map(str, args)])
        assert result.exit_code == status, (result.output, result.exception)
        return result

    return invoke


def write(*tasks):
    Path("tasks.jsonl").write_text("\n".join(map(json.dumps, tasks)))


@pytest.mark.heavy
def test_a_ranker_trained_on_ones_own_tasks_changes_what_is_recalled(require, train, tasks, path):
    require("torch", "torch")

    summary = json.loads(train("--tasks", "tasks.jsonl", "--json", *QUICK).stdout)

    assert (summary["runs"], summary["tasks"], summary["validation"]["n"]) == (8, 48, 12)
    assert summary["validation"]["delta"]["low"] > 0
    for ranker, found in ((None, False), ("r.npz", True)):
        with Memory(path, config=Config(ranker=ranker)) as memory:
            [hit] = memory.resume("run-0").recall(tasks[0]["query"], k=1)
        assert (str(tasks[0]["answer"]) in hit.text) == found


@pytest.mark.heavy
def test_an_actor_scores_only_steps_from_before_its_task(require, train, tasks):
    require("torch", "torch")
    write(*({**task, "before": 4, "mine": 1} for task in tasks))
    Path("own_actor.py").write_text(
        "def act(task, steps):\n    assert task['mine'] and steps[0].index < 4\n"
        "    return steps[0].index % 2\n"
        "def wild(task, steps):\n    return 7\n"
    )
    options = "--tasks", "tasks.jsonl", *QUICK, "--actor"

    assert "a score from 0 to 1, not 7" in train(*options, "own_actor:wild", status=1).stderr
    assert not Path("r.npz").exists()
    assert "it scores 1.000" in train(*options, "own_actor:act").stdout


@pytest.mark.heavy
def test_with_no_tasks_only_the_edges_are_fitted(require, train, tasks):
    require("torch", "torch")

    assert "nothing shows that it helps" in train("--edge-updates", 3).stdout

    trained = Weights.load("r.npz").arrays
    assert trained["edge.1.bias"].any()
    assert (trained["features"] == Weights.untrained().arrays["features"]).all()


@pytest.mark.heavy
def test_it_trains_on_a_suite_and_validates_on_its_dev_split(require, train, shared_data):
    require("torch", "torch")
    options = "--suite", "webshop-history", "--data", shared_data / "webshop", "--limit", 1

    summary = json.loads(train(*options, "--starts", 1, "--updates", 2, "--edge-updates", 2, "--json").stdout)

    assert (summary["runs"], summary["settings"]["k"]) == (1, 3)
    assert summary["validation"]["n"] > 0


@pytest.mark.heavy
def test_the_file_names_its_embedder_and_is_refused_without_it(require, train, tasks, path):
    require("torch", "torch")
    require("onnxruntime", "local")

    assert 'embedder = "local"' in train("--limit", 1, "--embedder", "local", "--edge-updates", 1).stdout

    refusal = pytest.raises(ConfigError, match="'Xenova/all-MiniLM-L6-v2', and there is none")
    with refusal, Memory(path, config=Config(ranker="r.npz")) as memory:
        memory.resume("run-0").recall("acme")


@pytest.mark.parametrize(
    ("task", "message"),
    [
        ("text", 'line 2: a task must be an object with an "episode"'),
        ({"episode": "gone", "query": "a", "answer": "b"}, "line 2: scope 'default' has no episode 'gone'"),
        ({"episode": "run-0", "answer": "total"}, 'needs a "query"'),
        ({"episode": "run-0", "query": "a"}, 'needs an "answer"'),
        ({"episode": "run-0", "query": "a", "answer": "nowhere"}, "no step shows"),
        ({"episode": "run-0", "query": "a", "answer": "total", "before": 1}, "no step shows"),
        ({"episode": "run-0", "query": "a", "answer": "total", "before": "x"}, '"before" must be'),
        ({"episode": "run-0", "image": "tasks.jsonl", "answer": "total"}, "not a PNG"),
    ],
)
def test_a_bad_task_is_named_before_any_work(train, tasks, monkeypatch, task, message):
    monkeypatch.setattr(run, "require_torch", lambda: None)
    write(tasks[0], task)

    assert message in train("--tasks", "tasks.jsonl", status=1).stderr


def test_a_file_that_is_no_ranker_is_never_replaced(train):
    Path("r.npz").write_text("notes")

    assert "is not a ranker" in train(status=1).stderr
    assert Path("r.npz").read_text() == "notes"


@pytest.mark.parametrize(
    "options",
    [("--suite", "miniwob", "--scope", "a"), ("--actor", "a:b"), ("--draws", 1), ("--learning-rate", "nan")],
)
def test_options_that_cannot_work_are_refused(train, options):
    assert train(*options, status=2).stderr.count("\n") == 1

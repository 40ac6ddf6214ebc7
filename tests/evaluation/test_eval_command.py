import json
import re
from pathlib import Path

import pytest
from click.testing import CliRunner
from loopback import Answer, Refusal, Upstream

from hardwon import InvalidInputError, ModelError
from hardwon.cli.evaluate import command


@pytest.fixture(autouse=True)
def questions(tmp_path):
    for split, towns in {"train": ("Orlen", "Pavik", "Quarn"), "dev": ("Rudna",)}.items():
        rows = [
            {
                "_id": town,
                "question": f"Which river flows through {town}?",
                "answer": "Velt",
                "context": [[town, [f"The river Velt flows through {town}."]]],
            }
            for town in towns
        ]
        (tmp_path / f"{split}.json").write_text(json.dumps(rows))


def evaluate(*options, suite=("hotpotqa", "--data", ".")):
    return CliRunner().invoke(command, [*suite, *map(str, options)], catch_exceptions=False)


@pytest.fixture
def server(require):
    """It speaks OpenAI's protocol, as vLLM does. It searches for the town, then answers."""
    require("pydantic_ai", "models")

    def reply(body):
        prompt = body["messages"][-1]["content"]
        town = re.findall(r"through (\w+)\?", prompt)[-1]
        action = f"search[{town}]" if "Steps taken: 0" in prompt else "finish[Velt]"
        answer = Answer(f"<action>{action}</action>", usage=(50, 5))
        return Refusal(404) if body["model"] == "absent" else answer

    with Upstream(reply) as server:
        yield server


def test_the_agents_own_runs_become_its_memory():
    result = evaluate("--learn", 3, "--arms", "off,adaptive", "--json")
    assert "learned from 3 runs, of which 3 succeeded" in result.stderr
    arms = json.loads(result.stdout)["arms"]
    assert arms["adaptive"]["spoke"] > arms["off"]["spoke"] == 0


@pytest.mark.parametrize(
    ("options", "fix"),
    [
        (("--arms", "off,reasoningbank"), "add --model"),
        (("--model", "gpt"), "openai:NAME"),
        (("--learn-model", "local:x"), "--learn N"),
    ],
)
def test_flags_that_cannot_work_are_refused_before_any_run(options, fix):
    with pytest.raises(InvalidInputError, match=fix):
        evaluate(*options)


@pytest.mark.parametrize("flag", ["--learn", "-k", "--max-steps"])
def test_a_suite_with_no_episodes_refuses_the_flags_for_them(flag):
    with pytest.raises(InvalidInputError, match=f"leave out.*{flag}"):
        evaluate(flag, 2, suite=["drift"])


@pytest.mark.heavy
def test_one_model_acts_on_anothers_runs_and_a_rerun_asks_neither(server):
    options = [
        *("--model", server.model(name="pupil"), "--learn-model", server.model(name="teacher")),
        *("--learn", 2, "--arms", "off,reasoningbank,synapse", "--out", "out"),
    ]
    table = evaluate(*options).stdout
    assert "pupil" in table
    assert "input tokens" in table
    assert [each.body["model"] for each in server.requests] == ["teacher"] * 4 + ["pupil"] * 8
    report = json.loads(Path("out/report.json").read_text())
    assert {name: spent["calls"] for name, spent in report["preparation"].items()} == {
        "learn": 4,
        "reasoningbank": 2,
    }
    assert report["arms"]["synapse"]["input_tokens"] == 100

    assert json.loads(evaluate(*options, "--json").stdout) == report
    assert len(server.requests) == 12


@pytest.mark.heavy
def test_a_model_that_cannot_be_reached_gives_an_error_and_no_report(server):
    with pytest.raises(ModelError, match=r"stopped at Rudna \(off\).*absent"):
        evaluate("--model", server.model(name="absent"), "--out", "out")
    assert not Path("out/report.json").exists()


@pytest.mark.heavy
def test_a_small_real_model_plays_a_step_with_a_strategy_of_its_own(small_model):
    turns = [
        ("human", "Begin."),
        ("gpt", "search[Orlen]"),
        ("human", "On the Velt."),
        ("gpt", "finish[Velt]"),
    ]
    run = {"task": "Which river flows through Orlen?", "turns": [{"from": a, "value": b} for a, b in turns]}
    Path("runs.jsonl").write_text(json.dumps(run))
    result = evaluate(
        *("--model", small_model, "--experience", "runs.jsonl", "--arms", "max", "--json"),
        *("--max-steps", 1, "--max-tokens", 8),
    )
    arm = json.loads(result.stdout)["arms"]["max"]
    assert (arm["errors"], arm["calls"], arm["syntheses"]) == (0, 2, 1)
    assert 0 < arm["output_tokens"] <= 16

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from click.testing import CliRunner

from hardwon import InvalidInputError, ModelError
from hardwon.cli.evaluate import command

SMALL_MODEL = "local:HuggingFaceTB/SmolLM2-135M-Instruct"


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

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.server.asked.append(request["model"])
            prompt = request["messages"][-1]["content"]
            town = re.findall(r"through (\w+)\?", prompt)[-1]
            action = f"search[{town}]" if "Steps taken: 0" in prompt else "finish[Velt]"
            message = {"role": "assistant", "content": f"<action>{action}</action>"}
            reply = {"id": "1", "object": "chat.completion", "created": 1, "model": request["model"]}
            reply["choices"] = [{"index": 0, "finish_reason": "stop", "message": message}]
            reply["usage"] = {"prompt_tokens": 50, "completion_tokens": 5, "total_tokens": 55}
            self.send_response(404 if request["model"] == "absent" else 200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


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
        *("--model", f"openai:pupil@{server.url}", "--learn-model", f"openai:teacher@{server.url}"),
        *("--learn", 2, "--arms", "off,reasoningbank,synapse", "--out", "out"),
    ]
    table = evaluate(*options).stdout
    assert "pupil" in table
    assert "input tokens" in table
    assert server.asked == ["teacher"] * 4 + ["pupil"] * 8
    report = json.loads(Path("out/report.json").read_text())
    assert {name: spent["calls"] for name, spent in report["preparation"].items()} == {
        "learn": 4,
        "reasoningbank": 2,
    }
    assert report["arms"]["synapse"]["input_tokens"] == 100

    assert json.loads(evaluate(*options, "--json").stdout) == report
    assert len(server.asked) == 12


@pytest.mark.heavy
def test_a_model_that_cannot_be_reached_gives_an_error_and_no_report(server):
    with pytest.raises(ModelError, match=r"stopped at Rudna \(off\).*absent"):
        evaluate("--model", f"openai:absent@{server.url}", "--out", "out")
    assert not Path("out/report.json").exists()


@pytest.mark.heavy
def test_a_small_real_model_plays_a_step_with_a_strategy_of_its_own(require):
    require("transformers", "torch")
    turns = [
        ("human", "Begin."),
        ("gpt", "search[Orlen]"),
        ("human", "On the Velt."),
        ("gpt", "finish[Velt]"),
    ]
    run = {"task": "Which river flows through Orlen?", "turns": [{"from": a, "value": b} for a, b in turns]}
    Path("runs.jsonl").write_text(json.dumps(run))
    result = evaluate(
        *("--model", SMALL_MODEL, "--experience", "runs.jsonl", "--arms", "max", "--json"),
        *("--max-steps", 1, "--max-tokens", 8),
    )
    arm = json.loads(result.stdout)["arms"]["max"]
    assert (arm["errors"], arm["calls"], arm["syntheses"]) == (0, 2, 1)
    assert 0 < arm["output_tokens"] <= 16

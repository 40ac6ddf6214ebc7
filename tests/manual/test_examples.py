"""Every block of code in the README and the docs is run, or is one of the few named here."""

import os
import re
import subprocess
import sys
import tomllib
from functools import partial
from pathlib import Path

import click
import pytest
from manual.blocks import PAGES, ROOT, Block, blocks, commands, parse
from manual.reader import READERS, Reader
from proxying import Provider

from hardwon.cli import main

# By a word of the block: why it cannot run here.
UNRUN = {
    "make demo": "it would run these tests again; .ci/run runs both commands",
    "harbor run": "it needs Docker and a key; Harbor reads these files in tests/connect/terminal_bench",
    "Qwen/": "it needs a GPU, and days",
}
# The extras that a page's examples need, by a module of each.
NEEDS = {
    "README.md": {"mcp": "mcp", "openai": "models", "pydantic_ai": "pydantic-ai"},
    "ways-in.md": {"mcp": "mcp", "langchain": "langchain", "agents": "openai-agents"},
    "training.md": {"peft": "torch"},
}
BLOCKS = blocks(*PAGES)


@pytest.fixture
def reader(tmp_path, monkeypatch, request):
    database = partial(request.getfixturevalue, "url")
    with Provider("Done.") as provider, Reader(provider, database) as reader:
        surroundings = {
            "PATH": os.pathsep.join(map(str, (tmp_path, Path(sys.executable).parent, os.environ["PATH"]))),
            "HF_HOME": os.environ.get("HF_HOME", str(Path.home() / ".cache" / "huggingface")),
            "HOME": str(tmp_path),
            "OPENAI_BASE_URL": f"{provider.url}/v1",
            "OPENAI_API_KEY": "unused",
            "OPENAI_AGENTS_DISABLE_TRACING": "1",
        }
        for name, value in surroundings.items():
            monkeypatch.setenv(name, value)
        yield reader


@pytest.mark.heavy
@pytest.mark.parametrize("page", sorted({block.page for block in BLOCKS}), ids=lambda page: page.name)
def test_a_reader_can_follow_the_page(page, reader, require, caplog):
    for module, extra in NEEDS.get(page.name, {}).items():
        require(module, extra)
    for block in blocks(page):
        reader.follow(block)
    # An adapter only logs a fault, so that the agent goes on.
    assert [record.getMessage() for record in caplog.records if record.name == "hardwon"] == []


def test_the_first_example_prints_what_the_readme_shows(reader):
    example, shown, *_ = [block for block in blocks(PAGES[0]) if block.fence in ("python", "text")]
    reader.follow(example)
    reader.follow(shown)
    assert "chmod +x backup.sh" in shown.code


@pytest.mark.parametrize(
    ("fence", "code"),
    [("python", "assert False"), ("sh", "false\ntrue"), ("sh", "echo http://a.test"), ("text", "unsaid")],
)
def test_a_broken_example_is_noticed(reader, fence, code):
    with pytest.raises(AssertionError):
        reader.follow(Block(PAGES[0], 1, fence, code))


def test_no_block_escapes():
    def tested(block):
        if block.file:
            later = [other for other in BLOCKS if other.page == block.page and other.line > block.line]
            return block.file in READERS or any(
                block.file in b.code for b in later if b.fence in ("python", "sh")
            )
        if block.fence == "sh unrun":
            return any(word in block.code for word in UNRUN)
        return block.fence in ("python", "sh", "text", "text diagram")

    assert [str(block) for block in BLOCKS if not tested(block)] == [], "see tests/manual/blocks.py"


def test_each_file_in_examples_has_its_test():
    """tests/evaluation runs the first, and tests/connect/terminal_bench reads the jobs."""
    files = [path.relative_to(ROOT / "examples") for path in ROOT.glob("examples/**/*.*")]
    known = ("evaluate.py", "terminal-bench/*.yaml", "*.pyc")
    assert [file for file in files if not any(map(file.match, known))] == []


@pytest.mark.parametrize("block", [block for block in BLOCKS if block.fence == "sh unrun"], ids=str)
def test_what_cannot_run_is_held_to_its_parser(block):
    started = commands(block)
    assert started
    for program, *words in started:
        if program == "hardwon":
            parse(main, words)
        elif program == "make":
            subprocess.run(["make", "--dry-run", *words], cwd=ROOT, capture_output=True, check=True)
        elif program == "harbor":
            assert words[:2] == ["run", "--config"] and (ROOT / words[2]).is_file()  # as those tests run it
        else:
            assert program == "pip", f"{block}: nothing checks {program}"  # whose extras are checked below


@pytest.mark.parametrize("line", ["evil drift", "eval drift --arm on", "eval drift --jobs 0", "compare a"])
def test_a_wrong_command_is_noticed(line):
    with pytest.raises((AssertionError, click.UsageError)):
        parse(main, line.split())


def test_each_extra_that_is_named_exists():
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    text = " ".join(page.read_text("utf-8") for page in PAGES)
    named = re.findall(r'"(?:\.|hardwon)\[([\w,-]+)\]"|extra `([\w-]+)`|`([\w-]+)` extra', text)
    assert {name for found in named for name in "".join(found).split(",")} <= extras.keys()

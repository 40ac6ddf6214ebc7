import shutil
import time
from types import SimpleNamespace

import pytest
from stores import SMALL_PARTS, embed, fill

from hardwon import Memory
from hardwon.store import turns


@pytest.fixture(scope="session")
def template(tmp_path_factory):
    path = tmp_path_factory.mktemp("template") / "memory.db"
    with pytest.MonkeyPatch.context() as patch, Memory(path, embedder=embed) as memory:
        for setting in SMALL_PARTS:
            patch.setattr(*setting)
        fill(memory)
    return path


@pytest.fixture
def filled(template, tmp_path):
    """The path of a store that holds something of every kind."""
    return shutil.copy(template, tmp_path / "memory.db")


@pytest.fixture
def between_turns(monkeypatch):
    """Have long work take one item at a time, and call a function in each of its pauses."""

    def call(function):
        monkeypatch.setattr(turns, "HOLD_SECONDS", 0)
        monkeypatch.setattr(
            turns, "time", SimpleNamespace(monotonic=time.monotonic, sleep=lambda _: function())
        )

    return call


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """Doctor looks at the user's own hooks."""
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)

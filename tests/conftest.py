import os
from importlib.util import find_spec
from pathlib import Path

import pytest

from hardwon import Memory


def unavailable(reason):
    """Users may lack a heavy part. CI may not, so that nothing there passes by being skipped."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).parents[2] / "shared" / "data"
    if not folder.is_dir():
        unavailable("needs the public data sets in ../shared/data")
    return folder


@pytest.fixture(scope="session")
def require():
    def check(module, extra):
        if find_spec(module) is None:
            unavailable(f"needs the '{extra}' extra")

    return check


@pytest.fixture(autouse=True)
def clean_surroundings(tmp_path, monkeypatch):
    """No test sees the user's settings, or writes to the user's store."""
    for name in [name for name in os.environ if name.startswith("HARDWON_")]:
        monkeypatch.delenv(name)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "memory.db"


@pytest.fixture
def memory(path):
    with Memory(path) as memory:
        yield memory

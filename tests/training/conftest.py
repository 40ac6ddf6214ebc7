import itertools
from functools import partial

import pytest
from stores import hardwon

from hardwon import Config, Memory


@pytest.fixture
def memory(path):
    """It knows one way to deploy, and writes a strategy whenever it is asked."""
    with Memory(path, advisors=["experience"], config=Config(strategy="max")) as memory:
        past = memory.episode("Deploy billing to staging", id="past")
        past.record("make build SERVICE=billing", "built")
        past.record("./push.sh billing staging", "pushed")
        past.finish(success=True)
        yield memory


@pytest.fixture
def deploy(memory):
    """One episode with one strategy. By default the strategy changes the action, and the episode succeeds."""
    services = (f"app{n}" for n in itertools.count())

    def run(*, draft="ls -l", action=None, success=True, memory=memory):
        service = next(services)
        episode = memory.episode(f"Deploy {service} to staging", observation="$")
        episode.advise(draft=draft)
        episode.record(action or f"make build SERVICE={service}", "built")
        episode.finish(success=success)
        return episode

    return run


@pytest.fixture
def train(monkeypatch, path):
    """`hardwon train strategy`, on the test's store."""
    monkeypatch.setenv("HARDWON_STORE", str(path))
    return partial(hardwon, "train", "strategy")

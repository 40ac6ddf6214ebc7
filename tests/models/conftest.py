import time
from types import SimpleNamespace

import pytest


@pytest.fixture
def pauses(monkeypatch):
    """The waits between tries. They move the retries' clock on, and take no time."""
    waited = []
    clock = SimpleNamespace(sleep=waited.append, monotonic=lambda: time.monotonic() + sum(waited))
    monkeypatch.setattr("hardwon.models.dependable.time", clock)
    return waited

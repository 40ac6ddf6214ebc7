"""However a file is damaged, it gives sound runs or a one-line error."""

import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from traces.trace_samples import SAMPLES, calls, save

from hardwon.traces import scan

quick = settings(max_examples=400, derandomize=True, database=None, deadline=None)
formats = st.sampled_from(list(SAMPLES))


def slots(value):
    """Every (container, key) inside a JSON value."""
    if isinstance(value, dict | list):
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from slots(value[key])


SLOTS = list(slots(SAMPLES))
keys = st.sampled_from(sorted({key for _, key in SLOTS if isinstance(key, str)}))
oddities = st.sampled_from(
    [None, True, -1, 1e300, float("nan"), 10**30, "", "\0\ud800\n", [], {}, [[]], [None]]
)
values = oddities | st.sampled_from([container[key] for container, key in SLOTS])


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("fuzz") / "trace.json"


def check(path):
    (file,) = scan([path])
    assert all(note.isprintable() for note in file.notes)
    if file.error:
        assert str(file.error).isprintable()
        assert not file.runs
    assert len({run.id for run in file.runs}) == len(file.runs)
    for run in file.runs:
        assert run.task.strip()
        assert run.score is None or 0 <= run.score <= 1
        ids = [call.call_id for call in calls(run) if call.call_id]
        assert len(set(ids)) == len(ids)
        assert all(isinstance(call.observation, str) for call in calls(run))
        assert all(event.at is None or event.at.tzinfo for event in run.events)


@quick
@given(formats, st.data())
def test_changed_values(path, format, data):
    documents = json.loads(json.dumps(SAMPLES[format]))
    for _ in range(data.draw(st.integers(1, 3))):
        container, key = data.draw(st.sampled_from(list(slots(documents))))
        if isinstance(container, dict) and data.draw(st.booleans()):
            key = data.draw(keys)
        container[key] = copy.deepcopy(data.draw(values))
    check(save(path, *documents))


@quick
@given(formats, st.integers(0, 900), st.integers(0, 900), st.binary(max_size=6))
def test_changed_bytes(path, format, start, length, patch):
    data = save(path, *SAMPLES[format]).read_bytes()
    path.write_bytes(data[:start] + patch + data[start + length :])
    check(path)

"""A short, seeded run of each fuzz target. `make fuzz` runs them for longer, guided by coverage."""

import random

import pytest
from fuzz import samples
from fuzz.mutating import Mutator
from fuzz.targets import TARGETS

RUNS = {"import": 30, "export": 30}  # each opens a store
BATCH = {"session_id": "s", "hook_event_name": "PostToolBatch"}
ANSWERED = {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "c"}]}
# Inputs on which a target once failed.
FOUND = [
    ("trace", "\xa0".encode()),
    ("hook", samples.lines(BATCH | {"tool_calls": True})),
    ("hook", samples.lines(BATCH | {"tool_calls": ["ls"]})),
    ("request", samples.lines({"messages": [ANSWERED, {"role": "assistant", "content": [7]}, ANSWERED]})),
    ("request", samples.lines({"messages": [ANSWERED, [], ANSWERED]})),
    ("request", samples.lines({"messages": [ANSWERED, {"role": "user", "content": [7]}]})),
]

pytestmark = pytest.mark.filterwarnings("error::DeprecationWarning", "error::SyntaxWarning")


@pytest.mark.parametrize("name", TARGETS)
def test_a_reader_takes_its_samples_and_bears_their_mutants(name):
    target, make = TARGETS[name]
    valid = list(make())
    assert all(map(target, valid))
    mutate, rng = Mutator(valid), random.Random(0)
    taken = {target(mutate(rng.choice(valid), rng)) for _ in range(RUNS.get(name, 300))}
    assert taken == {True, False}  # or the mutants would test only the refusals, or none


@pytest.mark.parametrize(("name", "data"), FOUND)
def test_what_the_fuzzer_found_stays_mended(name, data):
    TARGETS[name][0](data)

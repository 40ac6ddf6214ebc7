"""A run that has to look for something, in places that past runs did not have."""

import pytest

from hardwon import Config, Memory

ROOM = "You see crate 1, shelf 1, shelf 2, shelf 3, shelf 4."


def gathering(thing, number, place):
    return [
        (f"look at {place}", f"It holds {thing} {number}."),
        (f"take {thing} {number} from {place}", "You have it."),
        (f"pack {thing} {number} in crate 1", "Packed."),
    ]


@pytest.fixture(autouse=True)
def taught(run):
    for thing in ("pen", "cup", "key"):
        steps = [("look at shelf 1", "It holds dust."), *gathering(thing, 1, "shelf 2")]
        run(f"Pack two {thing}", *steps, *gathering(thing, 2, "shelf 3"), success=True, observation=ROOM)


def test_a_run_is_sent_back_to_what_it_passed_by(run, advised):
    looks = ("look at shelf 4", "It holds map 7."), ("look at shelf 1", "It holds dust.")
    assert advised(run("Pack two map", *looks, observation=ROOM))[0] == "look at shelf 4"


@pytest.mark.parametrize(
    ("more", "packed"), [([], "<map>"), ([("look at shelf 1", "It holds map 8.")], "map 8")]
)
def test_a_strategy_plans_for_the_next_thing_and_not_the_last(run, advised, path, more, packed):
    begun = run("Pack two map", *gathering("map", 7, "shelf 4"), *more, observation=ROOM)
    with Memory(path, config=Config(strategy="max")) as memory:
        assert advised(memory.resume(begun.id))[-1] == f"pack {packed} in crate 1"

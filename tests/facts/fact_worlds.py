"""Generated worlds whose facts change, with questions of one to four hops and the right answers."""

# ruff: noqa: E501
from __future__ import annotations

import random
from dataclasses import dataclass
from itertools import product

# Columns: subject's kind, value's kind, sentence, question, and the value in the same and in other words.
_OPERATIONS = """
service|team|{s} is owned by {v}|Which team owns {s}?|the owner of {s}|the group behind {s}
service|number|{s} listens on port {v}|Which port does {s} listen on?|the port of {s}|the socket of {s}
service|host|{s} runs on {v}|What does {s} run on?|the host that runs {s}|the machine under {s}
service|service|{s} depends on {v}|What does {s} depend on?|the dependency of {s}|the upstream of {s}
service|number|The timeout of {s} is {v} seconds|What is the timeout of {s}?|the timeout of {s}|the wait of {s}
service|number|{s} keeps logs for {v} days|How long does {s} keep logs?|the log age of {s}|the retention of {s}
team|person|{s} is led by {v}|Who is {s} led by?|the one who led {s}|the boss of {s}
team|place|{s} meets in {v}|Where does {s} meet?|the meeting place of {s}|the venue of {s}
host|place|{s} is racked in {v}|Where is {s} racked?|the rack site of {s}|the home of {s}
person|tool|{s}'s favourite editor is {v}|What is {s}'s favourite editor?|the editor of {s}|the IDE of {s}
person|person|{s} reports to {v}|Who does {s} report to?|the one {s} reports to|the manager of {s}
person|place|{s} lives in {v}|Where does {s} live?|the place where {s} lives|the residence of {s}
place|person|The fire warden for {s} is {v}|Who is the fire warden for {s}?|the warden of {s}|the marshal of {s}
place|number|The door code at {s} is {v}|What is the door code at {s}?|the door code of {s}|the PIN of {s}
"""
_SHIPPING = """
ship|firm|{s} was built by {v}|Who built {s}?|the firm that built {s}|the maker of {s}
ship|place|{s} was built in the yard of {v}|In which yard was {s} built?|the yard of {s}|the cradle of {s}
ship|person|The captain of {s} is {v}|Who is the captain of {s}?|the captain of {s}|the skipper of {s}
ship|tool|{s} carries a cargo of {v}|What cargo does {s} carry?|the cargo of {s}|the load of {s}
firm|person|The auditor that checks {s} is {v}|Which auditor checks {s}?|the auditor of {s}|the examiner of {s}
firm|place|{s} is registered at the court of {v}|Where is {s} registered?|the court of {s}|the seat of {s}
firm|firm|{s} is a subsidiary of {v}|What is {s} a subsidiary of?|the firm {s} is a subsidiary of|the parent of {s}
person|firm|{s} is insured with {v}|Who is {s} insured with?|the insurer of {s}|the underwriter of {s}
person|ship|{s} trained aboard {v}|What did {s} train aboard?|the ship {s} trained on|the first vessel of {s}
person|person|{s}'s deputy is {v}|Who is {s}'s deputy?|the deputy of {s}|the stand-in for {s}
place|person|The Harbour Master of {s} is {v}|Who is the Harbour Master of {s}?|the master of {s}|the chief of {s}
place|tool|The main export of {s} is {v}|What is the main export of {s}?|the export of {s}|the trade of {s}
place|place|{s} is twinned with {v}|What is {s} twinned with?|the twin of {s}|the sister town of {s}
"""
STYLES = {"operations": _OPERATIONS, "shipping": _SHIPPING}

Question = tuple[str, list[str]]


@dataclass
class World:
    sentences: list[str]
    single: list[Question]
    multi: list[Question]
    true: set[str] | None = None  # the sentences that should be active at the end


def generate(style: str, size: int, *, seed: int = 0, lower: bool = False) -> World:
    rng = random.Random(seed)
    relations = [line.split("|") for line in STYLES[style].strip().splitlines()]
    things = _things(rng, size // len(relations))
    slots = [(r, s) for r, relation in enumerate(relations) for s in things[relation[0]]]
    slots = rng.sample(slots, size * 5 // 8)
    state: dict[tuple[int, str], str] = {}
    sentences, last = [], {}
    for r, s in rng.sample(slots + rng.choices(slots, k=size - len(slots)), size):
        pool = things[relations[r][1]]
        state[r, s] = pool[int(len(pool) * rng.random() ** 2)]  # some values are shared by many facts
        last[r, s] = relations[r][2].format(s=s, v=state[r, s]) + "."
        sentences.append(last[r, s])
    single = [(relations[r][3].format(s=s), [state[r, s]]) for r, s in rng.sample(slots, 100)]
    multi: list[Question] = []
    while len(multi) < 100:
        thing = phrase = rng.choice(slots)[1]
        for _ in range(rng.choice((2, 2, 2, 3, 3, 4))):
            if not (onward := [r for r in range(len(relations)) if (r, thing) in state]):
                break
            r = rng.choice(onward)
            thing, phrase = state[r, thing], rng.choice(relations[r][4:]).format(s=phrase)
        else:
            multi.append((f"What is {phrase}?", [thing]))
    case = str.lower if lower else str
    return World(
        [case(sentence) for sentence in sentences],
        [(case(question), answers) for question, answers in single],
        [(case(question), answers) for question, answers in multi],
        {case(sentence) for sentence in last.values()},
    )


def _things(rng: random.Random, count: int) -> dict[str, list[str]]:
    """Names drawn from one small stock of words, so that they overlap and nest."""
    syllables = product("bdfgklmnprtvz", "aeiou", "lmnrv", ["a", "o", "en", "is", "et", "ik"])
    stock = rng.sample(["".join(parts) for parts in syllables], max(20, int(2 * count**0.5)))
    shapes = {
        "service": ["{a}-{b}", "the {a} {b} service", "{a}-{b}-v2"],
        "team": ["the {a} {b} team"],
        "host": ["{a}-{n}.internal"],
        "number": ["{n}"],
        "tool": ["{a}{b}", "raw {a}{b}"],
        "person": ["{A} {B}", "{A} {B}", "{A} J. {B}", "{A} van {B}"],
        "place": ["{A}", "Port {A}", "{A} {B} Bay", "Isle of {A}", "{A}{b}"],
        "ship": ["Pride of {A}", "The {A} {B} Star", "{A} on the {B}", "{A} {B} II"],
        "firm": ["{A} {B} Ltd.", "Bank of {A}", "{A} and {B}", "{A} {B} Lines"],
    }
    things = {}
    for kind, patterns in shapes.items():
        names: dict[str, None] = {}
        while len(names) < count:
            a, b = rng.sample(stock, 2)
            parts = {"a": a, "b": b, "A": a.title(), "B": b.title(), "n": rng.randrange(1000, 9999)}
            names[rng.choice(patterns).format(**parts)] = None
        things[kind] = list(names)
    return things

"""Damage valid samples. Most changes keep the JSON valid, or the parser would refuse nearly every input."""

import copy
import json
from collections import defaultdict
from contextlib import suppress

# fmt: off
ODDITIES = [
    None, True, False, 0, 1, 7, -1, 0.5, 2**31 - 1, 2**63, 10**30, 10**400, 1e300, float("nan"), float("inf"),
    "", " ", "\0\ud800\n", "\x1b[2J", "x" * 600, "9" * 5000, "0001-01-01T00:00:00+23:00",
    "9999-12-31T23:59:59.999999Z", [], {}, [[]], [None], [{}], {"": None},
]
# fmt: on
_EVENT = b"data: "


class Mutator:
    def __init__(self, samples):
        self._samples = samples
        found = [slot for sample in samples for _, value in _lines(sample) for slot in _slots([value])]
        self._keys = sorted({key for _, key in found if isinstance(key, str)})
        self._values = [container[key] for container, key in found]
        self._by_key = defaultdict(list)
        for container, key in found:
            self._by_key[key].append(container[key])

    def __call__(self, data, rng):
        lines = _lines(data)
        if not (lines and self._keys) or rng.random() < 0.15:
            return self._splice(data, rng)
        values = [value for _, value in lines]
        for _ in range(rng.choice([1, 1, 2, 3])):
            if slots := list(_slots(values)):
                self._change(*rng.choice(slots), rng)
        return b"".join(lines[0][0] + json.dumps(value).encode() + b"\n" for value in values)

    def _change(self, container, key, rng):
        value = copy.deepcopy(rng.choice(rng.choice([ODDITIES, self._values])))
        match rng.randrange(8):
            case 0:
                del container[key]
            case 1 if isinstance(container, dict):
                container[rng.choice(self._keys)] = value
            case 1:
                container.insert(key, copy.deepcopy(rng.choice(container)))
            # These two get past the checks of type, and so reach what uses the value.
            case 2 | 3:
                container[key] = copy.deepcopy(rng.choice(self._by_key.get(key, ODDITIES)))
            case 4 | 5:
                alike = [each for each in ODDITIES if type(each) is type(container[key])]
                container[key] = copy.deepcopy(rng.choice(alike))
            case _:
                container[key] = value

    def _splice(self, data, rng):
        other = rng.choice(self._samples)
        start, at = rng.randint(0, len(other)), rng.randint(0, len(data))
        patch = rng.choice([other[start : start + rng.randrange(40)], rng.randbytes(rng.randrange(4))])
        return data[:at] + patch + data[at + rng.choice([0, 1, 8, 64, len(data)]) :]


def _lines(data):
    """Each line's prefix and value, where it holds an object or a list."""
    found = []
    for line in data.splitlines():
        with suppress(ValueError, RecursionError):
            if isinstance(value := json.loads(line.removeprefix(_EVENT)), dict | list):
                found.append((_EVENT * line.startswith(_EVENT), value))
    return found


def _slots(value, depth=0):
    """Every (container, key) inside a JSON value."""
    if isinstance(value, dict | list) and depth < 30:
        for key in list(value) if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _slots(value[key], depth + 1)

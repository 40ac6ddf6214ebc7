"""The built-in suites. Whatever is particular to a benchmark stays in this folder."""

from __future__ import annotations

from pathlib import Path
from pkgutil import resolve_name

from hardwon.evaluation.interactive import Interactive
from hardwon.evaluation.suite import Suite

# Each class is imported when it is asked for, and made from `--data` and `--split`.
_WORLDS = {"alfworld": "alfworld:Alfworld", "webshop": "webshop:Webshop", "hotpotqa": "hotpotqa:Hotpotqa"}
SUITES = _WORLDS | {
    "drift": "drift:Drift",
    "drift-files": "drift:DriftFiles",
    "factconsolidation": "factconsolidation:FactConsolidation",
}


def open_suite(name: str, data: Path | None, split: str | None) -> Suite:
    make = resolve_name(f"{__name__}.{SUITES[name]}")
    suite: Suite = Interactive(make(data, split)) if name in _WORLDS else make(data, split)
    return suite

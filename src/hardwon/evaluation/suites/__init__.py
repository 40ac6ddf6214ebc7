"""The built-in suites. Whatever is particular to a benchmark stays in this folder."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from hardwon.evaluation.suite import Suite
from hardwon.evaluation.suites.alfworld import Alfworld
from hardwon.evaluation.suites.drift import Drift, DriftFiles
from hardwon.evaluation.suites.factconsolidation import FactConsolidation

# Each is made from `--data` and `--split`.
SUITES: dict[str, Callable[[Path | None, str | None], Suite]] = {
    suite.name: suite for suite in (Alfworld, Drift, DriftFiles, FactConsolidation)
}

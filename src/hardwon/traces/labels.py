"""Files that are not runs but notes about the runs beside them, such as a list of outcomes."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from hardwon.errors import TraceError
from hardwon.traces.documents import Document, peek, read_documents
from hardwon.traces.faults import Fault
from hardwon.traces.folders import trace_stem
from hardwon.traces.formats import is_trace
from hardwon.traces.node import Node
from hardwon.traces.outcomes import Outcome, read_outcome

_BOUNDARY = re.compile(r"[._ -]")


@dataclass(slots=True)
class Labels:
    """What one file of notes says: outcomes by file name, or why they cannot be used."""

    outcomes: dict[str, Outcome] = field(default_factory=dict)
    fault: Fault | None = None


class FolderLabels:
    """The notes among those files of one folder that are being scanned."""

    def __init__(self, folder: Path, scanned: Sequence[Path]) -> None:
        self._folder = folder
        self.files = {path: labels for path in scanned if (labels := self._read(path))}

    def outcome(self, path: Path) -> tuple[Outcome, Path] | None:
        """The outcome that the notes give a file, and the file that gives it."""
        given = {
            found: source for source, notes in self.files.items() if (found := notes.outcomes.get(path.name))
        }
        if len({outcome.success for outcome in given}) > 1:
            names = " and ".join(source.name for source in given.values())
            raise Fault(f"{names} give it different outcomes")
        return next(iter(given.items()), None)

    def _read(self, path: Path) -> Labels | None:
        try:
            # A pipe can be read only once, and the first line spares most files a second reading.
            first = peek(path) if path.is_file() else None
            if not isinstance(first, dict) or is_trace([Document(first, 1)]) or not self._named(first, path):
                return None
            documents = read_documents(path)
        except (OSError, TraceError):
            return None  # reading it as a trace reports the fault
        named = [self._named(document.value, path) for document in documents]
        if not all(named) or is_trace(documents):
            return None

        labels = Labels()
        try:
            for document, names in zip(documents, named, strict=True):
                record = Node(document.value, f"line {document.line}")
                if len(names) == 1 and (outcome := read_outcome(record)):
                    (name,) = names
                    if labels.outcomes.setdefault(name, outcome) != outcome:
                        raise record.fault(f"gives {name} a second, different outcome")
        except Fault as fault:
            return Labels(fault=fault)
        return labels

    def _named(self, record: object, own: Path) -> set[str]:
        """The files that a record names, by the most exact way in which it names any."""
        values = (
            [value for value in record.values() if isinstance(value, str)] if isinstance(record, dict) else []
        )
        for index in self._indexes:
            matches = (index.get(value, set()) - {own.name} for value in values)
            if names := min(filter(None, matches), key=len, default=None):
                return names
        return set()

    @cached_property
    def _indexes(self) -> list[dict[str, set[str]]]:
        """The folder's trace files by name, by stem, and by each beginning of a stem."""
        indexes: list[dict[str, set[str]]] = [defaultdict(set) for _ in range(3)]
        by_name, by_stem, by_beginning = indexes
        for path in self._folder.iterdir():
            if stem := trace_stem(path.name):
                by_name[path.name].add(path.name)
                by_stem[stem].add(path.name)
                for boundary in _BOUNDARY.finditer(path.name, 1):
                    by_beginning[path.name[: boundary.start()]].add(path.name)
        return indexes

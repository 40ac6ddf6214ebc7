"""Files that are not runs but notes about the runs beside them, such as a list of outcomes."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path

from hardwon.admin.logs.documents import Document, peek, read_documents, records
from hardwon.admin.logs.faults import Fault
from hardwon.admin.logs.folders import trace_stem
from hardwon.admin.logs.formats import is_trace
from hardwon.admin.logs.node import Node
from hardwon.admin.logs.outcomes import Outcome, has_outcome, read_outcome
from hardwon.errors import TraceError
from hardwon.text.words import composed

_BOUNDARY = re.compile(r"[._ -]")


@dataclass(slots=True)
class Labels:
    """What one file of notes says: outcomes by file name, or why they cannot be used."""

    outcomes: dict[str, Outcome] = field(default_factory=dict)
    strays: list[str] = field(default_factory=list)  # the places of the records that name no file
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

    def meant_by(self, text: str) -> set[str]:
        """The files that have this name, or one that starts with it."""
        return next((names for index in self._indexes if (names := index.get(composed(text)))), set())

    def _read(self, path: Path) -> Labels | None:
        try:
            # A pipe can be read only once, and the first record spares most files a second reading.
            first = peek(path) if path.is_file() else None
            if not isinstance(first, dict) or is_trace([Document(first, 1)]):
                return None
            if not (has_outcome(Node(first)) or self._named(first, path)):
                return None
            documents = read_documents(path)
        except (OSError, TraceError):
            return None  # reading it as a trace reports the fault
        listed = records(documents)
        named = [self._named(document.value, path) for document in listed]
        if not any(named) or is_trace(documents):
            return None

        labels = Labels()
        try:
            for document, names in zip(listed, named, strict=True):
                record = Node(document.value, document.place)
                if not names:
                    labels.strays.append(document.place)
                if len(names) == 1 and (outcome := read_outcome(record)):
                    (name,) = names
                    if labels.outcomes.setdefault(name, outcome) != outcome:
                        raise record.fault(f"gives {name} a second, different outcome")
        except Fault as fault:
            return Labels(fault=fault)
        return labels

    def _named(self, record: object, own: Path) -> set[str]:
        """Up to two of the files that a record names, by the most exact way in which it names any."""
        given = record.values() if isinstance(record, dict) else ()
        values = [composed(value).removeprefix("./") for value in given if isinstance(value, str)]
        for index in self._indexes:
            # Two tell as much as all, and a model's name in every record can be how every file's name starts.
            others = ((name for name in index.get(value, ()) if name != own.name) for value in values)
            if names := min(filter(None, (set(islice(each, 2)) for each in others)), key=len, default=None):
                return names
        return set()

    @cached_property
    def _indexes(self) -> list[dict[str, set[str]]]:
        """The folder's trace files by name, by stem, and by each beginning of a stem."""
        indexes: list[dict[str, set[str]]] = [defaultdict(set) for _ in range(3)]
        by_name, by_stem, by_beginning = indexes
        for path in self._folder.iterdir():
            if stem := trace_stem(name := composed(path.name)):
                by_name[name].add(path.name)
                by_stem[stem].add(path.name)
                for boundary in _BOUNDARY.finditer(name, 1):
                    by_beginning[name[: boundary.start()]].add(path.name)
        return indexes

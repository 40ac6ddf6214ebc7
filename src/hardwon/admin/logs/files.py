"""Turn files and folders into runs, a file at a time."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cache
from itertools import compress
from pathlib import Path

from hardwon.admin.logs import folders, harbor, screenshots
from hardwon.admin.logs.documents import Document, EmptyFile, records
from hardwon.admin.logs.faults import Fault, about
from hardwon.admin.logs.formats import SESSIONS, UnknownFormat, gemini, read_markdown, read_runs
from hardwon.admin.logs.labels import FolderLabels
from hardwon.admin.logs.parts import NoChat, Part, read_parts
from hardwon.admin.logs.run import Run
from hardwon.admin.logs.unread import UnreadLabels, candidates, own_verdict
from hardwon.errors import TraceError


@dataclass(slots=True)
class TraceFile:
    """What came of one file. With an `error` it has no runs. Each note is a line that names the file.

    Beside the names of the trace formats, `format` can be "hardwon" (an export, given as `documents`),
    "notes" (about the files beside it) or, with an error, "unknown".
    """

    path: Path
    format: str = "unknown"
    runs: list[Run] = field(default_factory=list)
    documents: list[Document] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    error: TraceError | None = None
    more: bool = False  # it is a part of a long log, and the next follows
    unread: set[str] = field(default_factory=set)  # the ids of runs whose outcome was not understood

    def note(self, text: str) -> None:
        self.notes.append(about(self.path, text))


def scan(
    paths: Iterable[str | os.PathLike[str]],
    *,
    presuming: bool = False,
    in_parts: bool = False,
    found: bool = False,
) -> Iterator[TraceFile]:
    """Read files, and the trace files under folders, in a stable order. A bad file is a result too.

    `presuming` says that runs with no outcome will be given one, so those with an unread one are marked.
    `in_parts` gives a coding agent's long log as several results, which overlap. `found` says that the paths
    were found among such logs, and not named by the user.
    """
    given = list(map(Path, paths))
    entries = folders.find(given)
    by_folder: dict[Path, list[Path]] = defaultdict(list)
    for entry in entries:
        by_folder[entry.path.parent].append(entry.path)

    labels: dict[Path, FolderLabels] = {}

    @cache
    def unread_in(folder: Path) -> UnreadLabels:
        above = [each for each in folder.parents if any(map(each.is_relative_to, given))]
        files = [file for each in (folder, *above) for file in candidates(each, by_folder[each])]
        return UnreadLabels(labels[folder], files)

    others: dict[Path | None, list[TraceFile]] = defaultdict(list)  # that hold no runs, by the folder given
    with_sessions: set[Path | None] = set()
    for entry in entries:
        folder = entry.path.parent
        if folder not in labels:
            labels[folder] = FolderLabels(folder, by_folder[folder])
        try:
            for file in _read(entry, labels[folder], presuming, in_parts):
                open_ended = presuming and not entry.trial and any(map(_lacks_outcome, file.runs))
                if open_ended and (source := unread_in(folder).about(entry.path)):
                    _mark_unread(file, file.runs, str(source))
                if file.format in SESSIONS:
                    with_sessions.add(entry.found_in)
                yield file
        except Fault as fault:
            file = TraceFile(entry.path, error=fault.in_file(entry.path))
            if entry.optional and isinstance(fault, UnknownFormat):
                continue
            is_no_log = isinstance(fault, UnknownFormat | EmptyFile | NoChat)
            if found and is_no_log:
                yield TraceFile(entry.path, "notes", notes=[f"{file.error}; it was passed over"])
            elif (entry.found_in and is_no_log) or isinstance(fault, NoChat):
                others[entry.found_in].append(file)
            else:
                yield file
        except TraceError as error:  # in the file that holds its reward
            yield TraceFile(entry.path, error=error)

    # Coding agents, and the tools that save their logs, keep other files beside them.
    for top, files in others.items():
        if top in with_sessions:
            top = top or files[0].path.parent
            note = f"passed over files that are no logs ({len(files):,}), such as {files[0].path}"
            yield TraceFile(top, "notes", notes=[about(top, note)])
        else:
            yield from files


def _read(entry: folders.Entry, labels: FolderLabels, presuming: bool, in_parts: bool) -> Iterator[TraceFile]:
    if entry.fault:
        raise entry.fault
    if notes := labels.files.get(entry.path):
        if notes.fault:
            raise notes.fault
        file = TraceFile(entry.path, "notes")
        outcomes = f", with outcomes for {len(notes.outcomes):,} of them" if notes.outcomes else ""
        file.note(f"holds no runs, but notes about the files beside it{outcomes}")
        if strays := notes.strays:
            file.note(f"has records that name no file beside it ({len(strays):,}), as on {strays[0]}")
        yield file
        return

    continued = folders.is_chunk(entry.path.name)
    for part in read_parts(entry.path, whole=not in_parts):
        file = _read_part(entry, part, labels, presuming)
        file.more = part.more
        for run in file.runs:
            run.continued |= continued
        continued = True
        yield file


def _read_part(entry: folders.Entry, part: Part, labels: FolderLabels, presuming: bool) -> TraceFile:
    documents, bad_lines = part.documents, part.bad_lines
    listed = records(documents) if documents else []
    if listed and isinstance(header := listed[0].value, dict) and header.get("format") == "hardwon":
        if bad_lines:
            raise bad_lines[0]
        return TraceFile(entry.path, "hardwon", documents=listed)

    reading = read_markdown(part.markdown) if part.markdown else read_runs(documents, bad_lines)
    file = TraceFile(entry.path, reading.format, reading.runs)
    if file.format == "gemini":
        gemini.mark_headless(file.runs, entry.path)
    for note in reading.notes:
        file.note(note)
    if missing := screenshots.attach(file.runs, entry.path.parent):
        where = f"{screenshots.FOLDER}/ or {screenshots.FOLDER}.zip"
        file.note(f"names screenshots that were not found ({missing:,}): put them beside it, in {where}")
    if given := harbor.read_trial_outcome(entry.trial) if entry.trial else labels.outcome(entry.path):
        outcome, source = given
        if reading.main:
            outcome.apply(reading.main)
            file.note(f"took its outcome ({'success' if outcome.success else 'failure'}) from {source.name}")
        else:
            file.note(f"does not hold exactly one run, so the outcome in {source.name} was not used")
    if presuming and len(own := documents if len(documents) == len(file.runs) else listed) == len(file.runs):
        keys = [own_verdict(document) for document in own]
        _mark_unread(file, compress(file.runs, keys), f"the key {next(filter(None, keys), None)!r}")
    return file


def _lacks_outcome(run: Run) -> bool:
    return run.success is None and run.score is None


def _mark_unread(file: TraceFile, runs: Iterable[Run], source: str) -> None:
    if doubtful := {run.id for run in runs if _lacks_outcome(run)} - file.unread:
        file.unread |= doubtful
        file.note(
            f"has runs that were not marked as successes ({len(doubtful):,}), since {source} may hold an"
            ' outcome that was not understood: write it as "passed": false, in the run or in JSON labels,'
            " or take it away"
        )

"""Import files: check each one whole, then merge it into the store."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath

from hardwon.admin.logs import LoggedCall, TraceFile, scan
from hardwon.admin.logs.faults import Fault, about
from hardwon.admin.logs.formats import SESSIONS
from hardwon.admin.transfer.contents import Contents
from hardwon.admin.transfer.format import FORMAT, read_export
from hardwon.admin.transfer.merging import Merge
from hardwon.admin.transfer.origins import Repositories
from hardwon.admin.transfer.runs import check_runs
from hardwon.config import Config
from hardwon.core.access import engine_of, scopes_of
from hardwon.core.engine import Engine
from hardwon.core.memory import Memory
from hardwon.errors import TraceError
from hardwon.records import LOCAL_USER, Action
from hardwon.text import validation
from hardwon.text.progress import Progress, quiet

_NOT_TYPED = (
    "has prompts that Gemini CLI's logs.json does not show as typed, so they count as a script's and teach no"
    ' rule. With learn_rules = "quiet", such prompts are imported as yours'
)


@dataclass(frozen=True, slots=True, kw_only=True)
class FileResult:
    """What came of one file. Notes and errors name the file.

    With an `error` none of it was written, but for the earlier parts of a coding agent's long log.
    """

    path: Path
    format: str
    episodes: int = 0  # in the file, whether or not they were stored before
    added: int = 0
    updated: int = 0
    skipped: int = 0  # because they had been erased
    steps: int = 0  # newly stored
    facts: int = 0  # keys of which something new was stored
    without_outcome: int = 0
    notes: tuple[str, ...] = ()
    error: TraceError | None = None

    @property
    def unchanged(self) -> int:
        return self.episodes - self.added - self.updated - self.skipped


@dataclass(slots=True)
class _Tally:
    """What has come of a file so far. A long log comes in parts, and a session may be in several."""

    path: Path | None = None
    failed: bool = False
    merges: list[Merge] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    ids: set[object] = field(default_factory=set)

    def result(self, file: TraceFile) -> FileResult:
        merges = self.merges
        added = {ref for merge in merges for ref in merge.added}
        changed = {ref for merge in merges for ref in merge.changed}
        remarks = sum((merge.remarks for merge in merges), Counter[str]())
        skipped = min(max(0, len(self.ids) - len(added)), sum(merge.skipped for merge in merges))
        unknown = {ref for merge in merges for ref in merge.without_outcome}
        return FileResult(
            path=file.path,
            format=file.format,
            episodes=max(len(self.ids), len(added | changed) + skipped),
            added=len(added),
            updated=len(changed - added),
            skipped=skipped,
            steps=sum(merge.steps for merge in merges),
            facts=sum(merge.importing.merged["fact"] for merge in merges),
            without_outcome=0 if file.format == FORMAT else len(unknown),
            notes=(*self.notes, *(about(file.path, f"{remark}: {n:,}") for remark, n in remarks.items())),
        )


def import_files(
    memory: Memory,
    paths: Iterable[str | os.PathLike[str]],
    *,
    success: bool | None = None,
    user: str | None = None,
    rescope: bool = False,
    restore_erased: bool = False,
    excludes: Callable[[Action], bool] | None = None,
    progress: Progress | None = None,
    found: bool = False,
) -> Iterator[FileResult]:
    """Import files and folders as the results are consumed. A bad file is a result; a bad store raises.

    `success` is the outcome of the recorded runs that carry none, and `user` the user of those that name
    none. Runs go to the memory's scope, and an export to the scopes that it came from, unless `rescope`.
    `excludes` tells which of a run's calls to leave out; an export is restored whole. Vectors are made after
    the last file. What has been erased is skipped, unless `restore_erased`. `found` is as for `scan`.
    """
    success = None if success is None else validation.flag("success", success)
    user = None if user is None else validation.name("the user", user)
    progress = progress or quiet
    into = memory.scope if rescope else None
    written: set[str] = set()
    repositories, others = Repositories(), [] if rescope else _project_scopes(memory)
    tally = _Tally()
    for file in scan(paths, presuming=success is not None, in_parts=True, found=found):
        if tally.path != file.path:
            tally = _Tally(file.path)
        elif tally.failed:
            continue
        if excludes:
            _leave_out(file, excludes)
        headless = engine_of(memory).config.learn_rules in ("auto", "off") and _mark_headless(file)
        if headless and file.format == "gemini" and not found:
            file.note(_NOT_TYPED)
        try:
            contents = check_file(
                file, memory.scope, engine_of(memory).config.max_text_chars, success, progress
            )
        except TraceError as error:
            tally.failed = True
            yield replace(tally.result(file), error=error)
            continue

        if file.format in SESSIONS:
            tracked = repositories.track(file.path)
            contents.episodes[:] = [replace(each, tracked=tracked) for each in contents.episodes]
        if user is not None:
            _assign(contents, user)
        elif file.format in SESSIONS or (file.format == FORMAT and file.documents[0].value["version"] < 2):
            # A coding agent's log names no user, and nor did the first version of the export.
            _assign(contents, memory.local_user, tuple(f"{agent}:" for agent in SESSIONS))
        if file.format == FORMAT and file.documents[0].value["version"] < 2:
            _mark_subagents(contents)
        if file.format == FORMAT and (person := user or memory.local_user):
            _rename_local(contents, person)
        merge = Merge(
            engine_of(memory).context,
            contents,
            into,
            sessions=file.format in SESSIONS,
            others=others,
            exported=file.format == FORMAT,
            restore=restore_erased,
        )
        with progress(f"Importing {file.path.name}", len(contents.episodes)) as advance:
            merge.run(advance)
        written.update(merge.scopes.values())
        if elsewhere := sorted(set(merge.scopes.values()) - {memory.scope}):
            file.note(f"was restored to where it came from: --scope {', '.join(elsewhere)}")
        tally.merges.append(merge)
        tally.notes += file.notes
        tally.ids.update((each.info.scope, each.info.id) for each in contents.episodes)
        contents.episodes.clear()  # the merge is kept for its counts alone
        if not file.more:
            yield tally.result(file)
    _fill_vectors(engine_of(memory), sorted(written), progress)


def check_file(
    file: TraceFile, scope: str, limit: int, success: bool | None = None, progress: Progress = quiet
) -> Contents:
    """What an export or a file of runs holds. Raises `TraceError`."""
    if file.error:
        raise file.error
    try:
        with progress(f"Checking {file.path.name}", len(file.documents or file.runs)) as advance:
            if file.format == FORMAT:
                return read_export(file.documents, advance)
            return check_runs(file.runs, scope, limit, success, advance, file.unread)
    except Fault as fault:
        raise fault.in_file(file.path) from None


def _project_scopes(memory: Memory) -> list[str]:
    """Where else a session may be: hooks name a scope by their project's path in a store that is shared."""
    with engine_of(memory).store.read() as tx:
        projects = [each for each in tx.episodes.scopes() if PureWindowsPath(each).root]
    # From within a project, what was imported before its hooks first ran is in the scope that it inherits.
    inherited = scopes_of(memory)[1:] if PureWindowsPath(memory.scope).root else ()
    is_default = memory.scope == Config().scope
    return list(projects if is_default else inherited)


def _assign(contents: Contents, user: str | None, prefixes: tuple[str, ...] = ("",)) -> None:
    """Give a user to the episodes that have none, and whose ids start with one of the prefixes."""
    for n, episode in enumerate(contents.episodes):
        if episode.info.user is None and episode.info.id.startswith(prefixes):
            contents.episodes[n] = replace(episode, info=replace(episode.info, user=user))


def _rename_local(contents: Contents, user: str) -> None:
    """Where the local person has a name, as in a shared store, what was theirs stays theirs."""
    for n, episode in enumerate(contents.episodes):
        if episode.info.user == LOCAL_USER:
            contents.episodes[n] = replace(episode, info=replace(episode.info, user=user))
    for n, (memory, record) in enumerate(contents.records):
        if getattr(record, "user", None) == LOCAL_USER:
            contents.records[n] = memory, record.model_copy(update={"user": user})


def _mark_subagents(contents: Contents) -> None:
    """The first version of the export names no authors. As in a store of its time, the ids show these."""
    for n, episode in enumerate(contents.episodes):
        if episode.info.id.startswith(("claude-code:", "codex:")) and "/" in episode.info.id:
            steps = [replace(s, author="program") if s.role == "user" else s for s in episode.steps]
            contents.episodes[n] = replace(episode, info=replace(episode.info, author="program"), steps=steps)


def _mark_headless(file: TraceFile) -> bool:
    """As hooks do: nobody is known to have typed such a run's prompts. Says whether there were any."""
    marked = False
    for run in file.runs:
        if run.opening and run.opening[1].headless:
            run.author, marked = "program", True
        for event in run.events:
            if not isinstance(event, LoggedCall) and event.headless:
                event.author, marked = "program", True
    return marked


def _leave_out(file: TraceFile, excludes: Callable[[Action], bool]) -> None:
    number = 0
    for run in file.runs:
        out = [isinstance(event, LoggedCall) and excludes(event.action) for event in run.events]
        kept = [event for event, is_out in zip(run.events, out, strict=True) if not is_out]
        if run.opening:
            place, turn = run.opening
            run.opening = place - sum(out[:place]), turn
        number += len(run.events) - len(kept)
        run.events = kept
    if number:
        file.note(f"calls left out by exclude_tools or exclude_paths: {number:,}")


def _fill_vectors(engine: Engine, scopes: list[str], progress: Progress) -> None:
    if engine.vectors:
        with engine.store.read() as tx:
            missing = tx.passages.count_without_vector(scopes)
        with progress("Embedding", missing) as advance:
            engine.vectors.fill(scopes, progress=advance)

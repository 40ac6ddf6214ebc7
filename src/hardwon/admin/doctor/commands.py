"""What `hardwon doctor` does, given where the store is."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from hardwon.admin.doctor import checkup, surroundings
from hardwon.admin.doctor.backup import back_up
from hardwon.admin.doctor.findings import Finding, in_bytes
from hardwon.admin.doctor.secrets import redact_store
from hardwon.config import Config
from hardwon.core.controls import Controls
from hardwon.errors import HardwonError, NotFoundError, StoreError
from hardwon.store import Store
from hardwon.store.sqlite import SQLiteDatabase
from hardwon.text.location import is_url, shown
from hardwon.text.progress import Progress


def copy(location: str, config: Config, name: str) -> Path:
    """Neither the store nor its copy is migrated, so the release that made it can open both."""
    if is_url(location):
        raise StoreError(
            f"{shown(location)} is not a file: back it up with pg_dump, or with 'hardwon export --all-scopes'"
        )
    checkup.require_file(location)
    with closing(SQLiteDatabase(location, busy_timeout=config.busy_timeout, migrate=False)) as database:
        Store(database).recovered()
        return back_up(database, name)


def repair(location: str, config: Config, progress: Progress, *, rebuild: bool, redact: bool) -> None:
    for work in [checkup.rebuild] * rebuild + [redact_store] * redact:
        with checkup.opened(location, config) as store:
            work(store, progress)


def examine(
    location: str, config: Config, progress: Progress, *, is_default: bool, call_model: bool
) -> list[Finding]:
    """A store that is missing is a fault, unless it is the default one."""
    with ExitStack() as stack:
        try:
            opened = stack.enter_context(checkup.opened(location, config))
            findings = list(_of_store(opened, config, progress))
        except HardwonError as error:
            unused = is_default and isinstance(error, NotFoundError)
            text = f"there is none yet: it will be made at {location}" if unused else str(error)
            opened, findings = None, [Finding("store", "ok" if unused else "failed", text)]
        findings += surroundings.extras()
        findings += surroundings.models(config, call=call_model)
        return [*findings, *surroundings.encoders(config, opened)]


def _of_store(store: Store, config: Config, progress: Progress) -> Iterator[Finding]:
    location = store.database.location
    described = f"{location}, {in_bytes(store.database.upkeep().size())}"
    if Controls(config, location, store).paused:
        yield Finding("store", "warning", f"{described}, is paused", "'hardwon resume' ends that")
    else:
        yield Finding("store", "ok", described)
    if not is_url(location):
        yield from surroundings.files(location)
    yield from checkup.examine(store, progress)

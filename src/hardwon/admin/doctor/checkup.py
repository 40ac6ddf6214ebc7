"""Check a store, and rebuild what is derived in it. Others may write during both."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import get_args

from hardwon.admin.doctor.findings import Finding
from hardwon.admin.doctor.rows import check_counters, check_rows, check_vector_sizes, check_vectors
from hardwon.admin.doctor.secrets import check_secrets
from hardwon.config import Config, expand
from hardwon.core import opening
from hardwon.errors import NotFoundError, StoreError
from hardwon.memories.flaws import UNREADABLE, Check, Flaw
from hardwon.memories.protocol import Context
from hardwon.store import Store
from hardwon.store.turns import in_turns
from hardwon.store.upkeep import Filing
from hardwon.text.location import is_url
from hardwon.text.progress import Progress, quiet

REBUILD = "run 'hardwon doctor --rebuild'"
_MOST_NAMED = 5
_FIXES = {
    "database": f"{REBUILD}; if that cannot mend it, restore a backup",
    "rows": "restore a backup, or remove what is named with 'hardwon erase'",
}


def require_file(location: str) -> None:
    path = expand(location)
    stray = os.path.lexists(f"{path}-wal")  # opening says more about that
    if not location or not (stray or _has_content(path)):
        raise NotFoundError(f"there is no store at {location!r}: check the path")


@contextmanager
def opened(location: str, config: Config) -> Iterator[Store]:
    """The store, without advisors or models. One that is not there is not created."""
    if not is_url(location):
        require_file(location)
    with closing(Store.open(location, busy_timeout=config.busy_timeout, fsync=True, create=False)) as store:
        try:
            opening.update(Context(store, config))
        except StoreError as error:
            if error.__cause__ is None:  # otherwise it is damage, which the checks report
                raise
        yield store


def _checks(store: Store) -> dict[str, list[Check]]:
    upkeep, checks = store.database.upkeep(), defaultdict(list)
    *memories, words = opening.parts(Context(store, Config()))
    for check in (
        Check("database", "pages, indexes and references are sound", lambda tx: map(Flaw, upkeep.damage())),
        Check("rows", "every episode, image and event can be read", check_rows),
        Check("counters", "agree with the steps", check_counters, mends=True),
        *words.checks(),
        Check("vectors", "are of one size, and in the index", lambda tx: check_vectors(tx, upkeep)),
        *(check for memory in memories for check in memory.checks()),
    ):
        checks[check.name].append(check)
    return checks


def examine(store: Store, progress: Progress = quiet) -> list[Finding]:
    """One finding for each check. Each check sees the store as of one moment."""
    checks = _checks(store)
    findings = []
    with progress("Checking", len(checks) + 1) as advance:
        for name, alike in checks.items():
            try:
                with store.read() as tx:
                    flaws = [flaw.text for check in alike for flaw in check.find(tx)]
            except (StoreError, *UNREADABLE) as error:
                flaws = [f"cannot be read ({error.__cause__ or error})"]
            more = [f"and {len(flaws) - _MOST_NAMED:,} more"] * (len(flaws) > _MOST_NAMED)
            findings.append(
                Finding(name, "failed", "; ".join(flaws[:_MOST_NAMED] + more), _FIXES.get(name, REBUILD))
                if flaws
                else Finding(name, "ok", alike[0].sound)
            )
            advance(1)
        with suppress(StoreError, *UNREADABLE), store.read() as tx:  # the checks above report damage
            findings.append(check_secrets(tx))
        advance(1)
    return findings


def rebuild(store: Store, progress: Progress = quiet) -> None:
    """Until it is done, search and advice find less. If it is interrupted, it has to be run again."""
    upkeep = store.database.upkeep()
    upkeep.reindex()
    for index in get_args(Filing):
        upkeep.reset(index)
    # What agrees already is left alone, so that lessons and facts keep their order.
    finders = [check.find for alike in _checks(store).values() for check in alike if check.mends]
    for find in (check_vector_sizes, *finders):
        with store.read() as tx:
            mendings = [flaw.mend for flaw in find(tx) if flaw.mend]
        in_turns(store, mendings, lambda tx, mend: mend(tx))

    with store.read() as tx:
        parts = opening.parts(Context(store, Config()))
        pieces = [(part, piece) for part in parts for piece in sorted(part.derived_from(tx))]
    with progress("Rebuilding", len(pieces)) as advance:
        in_turns(store, pieces, lambda tx, each: each[0].derive(tx, each[1]), advance)
    with store.write() as tx:
        tx.derived.drop_graphs()
        tx.meta.revise()
    upkeep.compact()


def _has_content(path: os.PathLike[str]) -> bool:
    try:
        return os.stat(path).st_size > 0  # noqa: PTH116
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return False
    except OSError:
        return True  # opening it names the cause

"""A graph's state as bytes. Its vectors and postings are cut into pages, since a query needs few of them."""

from __future__ import annotations

import io
import math
import mmap
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from zipfile import BadZipFile

import numpy as np
from numpy.typing import ArrayLike

from hardwon.memories.history.recall.rows import Array, Rows, State
from hardwon.store.database import in_batches

Read = Callable[[Sequence[str]], Mapping[str, bytes]]  # from the names of parts, those that are stored
_HEAD = "head"
_PAGED = (".vectors", ".postings", ".held")
_PAGE_BYTES = 2**14
_LARGEST_HEAD = 768 * 2**20  # a database holds a gigabyte in one value


class LostPageError(Exception):
    """Since the graph was opened it was saved again or dropped, or else it is damaged."""


class Paged(Rows):
    """Saved rows. Each page is read when it is first needed, and takes no memory until then."""

    def __init__(self, name: str, like: Array, count: int, checksums: Array, read: Read) -> None:
        # Not numpy's own memory, whose huge pages would all be filled after a few scattered writes.
        room = mmap.mmap(-1, 2 * count * _row_bytes(like), access=mmap.ACCESS_COPY)
        super().__init__(np.frombuffer(room, like.dtype).reshape(-1, *like.shape[1:]))
        self.all = self.all[:count]
        self._name, self._checksums, self._read = name, checksums, read
        self._size, self._unread = _page_rows(like), np.ones(len(checksums), bool)

    def take(self, places: Array) -> Array:
        pages = places // self._size
        pages = pages[pages < len(self._unread)]
        self._fill(np.unique(pages[self._unread[pages]]))
        return super().take(places)

    def whole(self) -> Array:
        self._fill(np.flatnonzero(self._unread))
        return self.all

    def extend(self, rows: ArrayLike) -> None:
        if len(self.all) + len(np.asarray(rows)) > len(self._room):
            self.whole()
        super().extend(rows)

    def _fill(self, pages: Array) -> None:
        for batch in in_batches(pages.tolist()):
            found = self._read(names := [f"{self._name} {page}" for page in batch])
            for page, name in zip(batch, names, strict=True):
                if name not in found or zlib.crc32(found[name]) != self._checksums[page]:
                    raise LostPageError
                rows = np.frombuffer(found[name], self.all.dtype).reshape(-1, *self.all.shape[1:])
                self.all[page * self._size :][: len(rows)] = rows
                self._unread[page] = False


def parts(state: Mapping[str, Array]) -> Iterator[tuple[str, bytes]]:
    """Each with its name. There are none if the state is too large to save."""
    paged = {name: array for name, array in state.items() if name.endswith(_PAGED) and len(array)}
    head = {name: array for name, array in state.items() if name not in paged}
    if sum(array.nbytes for array in head.values()) > _LARGEST_HEAD:
        return
    for name, array in paged.items():
        size, checksums = _page_rows(array), []
        for page, start in enumerate(range(0, len(array), size)):
            checksums.append(zlib.crc32(data := array[start : start + size].tobytes()))
            yield f"{name} {page}", data
        head |= {name: array[:0], f"{name} pages": np.array([len(array), *checksums])}
    np.savez(file := io.BytesIO(), **head)  # type: ignore[arg-type]
    yield _HEAD, file.getvalue()


def opened(read: Read) -> State | None:
    """The state, unless none was saved or it is damaged."""
    try:
        with np.load(io.BytesIO(read([_HEAD]).get(_HEAD, b"")), allow_pickle=False) as file:
            state = dict(file)
    except (EOFError, ValueError, BadZipFile):
        return None
    for name in list(state):
        if (pages := state.get(f"{name} pages")) is not None:
            state[name] = Paged(name, state[name], int(pages[0]), pages[1:], read)
    return state


def _row_bytes(array: Array) -> int:
    return array.itemsize * math.prod(array.shape[1:])


def _page_rows(array: Array) -> int:
    return -(-_PAGE_BYTES // _row_bytes(array))

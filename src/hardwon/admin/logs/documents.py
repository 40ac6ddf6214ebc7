"""From bytes to parsed JSON: compression, line ends and limits are dealt with here alone."""

from __future__ import annotations

import gzip
import io
import json
import lzma
import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hardwon.admin.logs.faults import Fault
from hardwon.text.decoding import TOO_DEEP, check_depth

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

MAX_BYTES = 1 << 30  # of one file, decompressed
MAX_BAD_LINES = 1000
PART_BYTES = 16 << 20  # of a long log, which are held in memory at a time

_CHUNK = 1 << 20
_NOT_UTF8 = "not UTF-8 text; save the file as UTF-8"
_DECODER = json.JSONDecoder(strict=False)  # loggers leave raw control characters in strings
_CONTENT = re.compile(r"[^\s\ufeff]")  # files joined end to end have a byte-order mark at each seam
_LINE = re.compile(rb"(?m)^(?>\xef\xbb\xbf)*+(?=[^\S\n]*+\S)")
# What is left of a word, a number or an escape in which a file ends.
_STUB = re.compile(r"(?:t|tr|tru|f|fa|fal|fals|n|nu|nul|[-.]|[eE][-+]?|\\?u[0-9a-fA-F]{0,4})?\s*+")
_FIRST_RECORD = re.compile(r"[\s\ufeff]*+(?:\[\s*+)?")


class EmptyFile(Fault):
    """It holds white space at most."""


@dataclass(frozen=True, slots=True)
class Document:
    """A JSON value, and the line of its file on which it starts."""

    value: Any
    line: int
    index: int | None = None  # in a list that starts on that line

    @property
    def place(self) -> str:
        return f"line {self.line}" if self.index is None else f"record {self.index + 1}"


def read_documents(path: str | os.PathLike[str]) -> list[Document]:
    """The documents of a JSON or JSON Lines file, of which there is at least one. Raises `TraceError`."""
    try:
        return all_documents(Path(path), MAX_BYTES)
    except Fault as fault:
        raise fault.in_file(Path(path)) from None


def all_documents(path: Path, limit: int) -> list[Document]:
    """As `read_documents`, of at most `limit` bytes. Raises a `Fault`."""
    documents, bad_lines = salvage_documents(path, limit)
    if bad_lines:
        raise bad_lines[0]
    return documents


def salvage_documents(path: Path, limit: int = MAX_BYTES) -> tuple[list[Document], list[Fault]]:
    """The documents that can be read, and a fault for each line that cannot. Raises if none can."""
    return parse_documents(joined(parts(path, limit)))


def parts(path: Path, limit: int = MAX_BYTES) -> Iterator[bytearray]:
    """A file's text in whole lines. It stays bytes, so that a garbled character spoils only its own line."""
    data = bytearray()
    for number, chunk in enumerate(_chunks(path, limit)):
        if not number and chunk.startswith(b"SQLite format 3\0"):
            raise Fault(
                "a database, and no log: for a store, import what 'hardwon export --store FILE' writes"
            )
        if not number and b"\0" in chunk[:4]:  # as in `decoding.decode`
            raise Fault(_NOT_UTF8, "line 1")
        if len(data) >= PART_BYTES and 0 < (end := chunk.find(b"\n") + 1) < len(chunk):
            yield _with_line_feeds(data + chunk[:end])
            data, chunk = bytearray(), chunk[end:]
        data += chunk
    yield _with_line_feeds(data)


def joined(pieces: Iterable[bytearray]) -> bytearray:
    data = bytearray()
    for piece in pieces:
        data += piece
    return data


def parse_documents(data: bytearray, before: int = 0) -> tuple[list[Document], list[Fault]]:
    """As `salvage_documents`, of text that follows so many lines of JSON Lines."""
    documents: list[Document] = []
    bad_lines: list[Fault] = []
    for number, line in _lines(data, before):
        try:
            documents.append(Document(parse_json(str(line, "utf-8", "surrogatepass").rstrip()), number))
        except ValueError as error:
            if not (before or documents or bad_lines) and _is_unfinished(error):
                documents = _multiline_documents(data)
                break
            bad_lines.append(_fault(error, number))
            if len(bad_lines) > MAX_BAD_LINES:
                raise bad_lines[0] from None
    if not documents and not before:
        raise bad_lines[0] if bad_lines else EmptyFile("the file is empty")
    return documents, bad_lines


def records(documents: Sequence[Document]) -> list[Document]:
    """The records of a file that has one to a line, or all in one list, as `jq -s` and pandas write them."""
    first, *rest = documents
    if rest or not isinstance(first.value, list):
        return [first, *rest]
    return [Document(value, first.line, index) for index, value in enumerate(first.value)]


def peek(path: Path) -> Any:
    """The first of a file's `records`, or None, without reading all of a large file."""
    text = head(path, _CHUNK)
    try:
        return _decode(text, start.end() if (start := _FIRST_RECORD.match(text)) else 0)[0]
    except ValueError:
        return None


def head(path: Path, size: int) -> str:
    """The text of about so many bytes at the start of a file. Empty if it cannot be read, or is a pipe."""
    try:
        data = next(_chunks(path, sys.maxsize, size), b"") if os.path.isfile(path) else b""  # noqa: PTH113
        # Without its NULs, a file in UTF-16 is still found in a folder, and then refused by name.
        return _with_line_feeds(bytearray(data)).replace(b"\0", b"").decode(errors="ignore")
    except Fault:
        return ""  # whoever reads the file in full reports the fault


def parse_json(text: str) -> Any:
    """Like `json.loads`, within the nesting limit. Raises `ValueError`."""
    value, end = _decode(text, len(text) - len(text.lstrip()))
    if extra := _CONTENT.search(text, end):
        raise json.JSONDecodeError("Extra data", text, extra.start())
    return value


def parse_object(text: str) -> dict[str, Any] | None:
    """The JSON object that a string holds, if it holds one."""
    try:
        value = parse_json(text)
    except ValueError:
        return None
    return value if isinstance(value, dict) else None


def _chunks(path: Path, limit: int, length: int = 0) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            stream: io.BufferedIOBase = file
            if file.peek().startswith(b"\x1f\x8b"):
                stream = gzip.GzipFile(fileobj=file)
            elif file.peek().startswith(b"\xfd7zXZ\x00"):
                stream = lzma.LZMAFile(file)  # noqa: SIM115 (closing `file` is enough)
            elif file.peek().startswith(b"\x28\xb5\x2f\xfd"):
                stream = zstd.ZstdFile(file)
            size, read = os.fstat(file.fileno()).st_size, 0
            while chunk := stream.read(length or _CHUNK):
                read += len(chunk)
                if max(size, read) > limit:
                    raise Fault(f"holds more than {limit >> 20:,} MiB; split it into smaller files")
                yield chunk
    except (EOFError, gzip.BadGzipFile, lzma.LZMAError, zlib.error, zstd.ZstdError) as error:
        raise Fault(f"the compressed data is damaged or cut off ({error})") from None
    except OSError as error:
        raise Fault.unreadable(error) from None


def _with_line_feeds(data: bytearray) -> bytearray:
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _lines(data: bytearray, before: int) -> Iterator[tuple[int, memoryview]]:
    """Those that are not blank, uncopied: one can be the whole file."""
    view, number, end = memoryview(data), before + 1, 0
    while end >= 0 and (start := _LINE.search(data, end)):
        number += data.count(b"\n", end, start.end())
        end = data.find(b"\n", start.end())
        yield number, view[start.end() : end if end >= 0 else None]


def _is_unfinished(error: ValueError) -> bool:
    """Whether a line was good JSON as far as it went, as the first line of an indented document is."""
    return isinstance(error, json.JSONDecodeError) and error.pos >= len(error.doc)


def _multiline_documents(data: bytearray) -> list[Document]:
    documents = []
    line, counted, end = 1, 0, 0
    try:
        text = data.decode("utf-8", "surrogatepass")
        while start := _CONTENT.search(text, end):
            line += text.count("\n", counted, start.start())
            counted = start.start()
            value, end = _decode(text, counted)
            documents.append(Document(value, line))
    except UnicodeDecodeError as error:
        raise _fault(error, data.count(b"\n", 0, error.start) + 1) from None
    except ValueError as error:
        raise _fault(error, error.lineno if isinstance(error, json.JSONDecodeError) else line) from None
    return documents


def _decode(text: str, start: int) -> tuple[Any, int]:
    try:
        value, end = _DECODER.raw_decode(text, start)
    except RecursionError:
        raise ValueError(TOO_DEEP) from None
    check_depth(value)
    return value, end


def _fault(error: ValueError, line: int) -> Fault:
    if isinstance(error, UnicodeDecodeError):
        cut_off = error.reason == "unexpected end of data"
        return Fault("it is cut off" if cut_off else _NOT_UTF8, f"line {line}")
    if isinstance(error, json.JSONDecodeError):
        return Fault(f"not valid JSON ({_cause(error)})", f"line {line}, column {error.colno}")
    return Fault(str(error), f"line {line}")


def _cause(error: json.JSONDecodeError) -> str:
    """The parser's own words do not name what usually befalls a file."""
    text, at = error.doc, error.pos
    if error.msg.startswith("Unterminated") or (error.msg != "Extra data" and _STUB.fullmatch(text, at)):
        return "it is cut off"
    if text.startswith(("//", "/*", "#"), at):
        return "take out the comment"
    if text.startswith("```", at):
        return "take out the code fence"
    if text.startswith(("]", "}"), at) and text[:at].rstrip().endswith(","):
        return "take out the comma after the last item"
    return error.msg

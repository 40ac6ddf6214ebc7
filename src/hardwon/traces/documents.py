"""From bytes to parsed JSON: compression, encodings, line ends and limits are dealt with here alone."""

from __future__ import annotations

import codecs
import gzip
import io
import json
import lzma
import os
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hardwon.traces.faults import Fault

MAX_BYTES = 1 << 30  # of one file, decompressed
MAX_DEPTH = 100
MAX_BAD_LINES = 1000

_CHUNK = 1 << 20
_DECODER = json.JSONDecoder(strict=False)  # loggers leave raw control characters in strings
_CONTENT = re.compile(r"\S")


@dataclass(frozen=True, slots=True)
class Document:
    """A JSON value, and the line of its file on which it starts."""

    value: Any
    line: int


def read_documents(path: str | os.PathLike[str]) -> list[Document]:
    """The documents of a JSON or JSON Lines file, of which there is at least one. Raises `TraceError`."""
    try:
        documents, bad_lines = salvage_documents(Path(path))
        if bad_lines:
            raise bad_lines[0]
    except Fault as fault:
        raise fault.in_file(Path(path)) from None
    return documents


def salvage_documents(path: Path) -> tuple[list[Document], list[Fault]]:
    """The documents that can be read, and a fault for each line that cannot. Raises if none can."""
    data = bytearray()
    for chunk in _chunks(path):
        data += chunk
        if len(data) > MAX_BYTES:
            raise Fault(f"holds more than {MAX_BYTES >> 20:,} MiB; split it into smaller files")
    data = _as_utf8(data)

    documents: list[Document] = []
    bad_lines: list[Fault] = []
    for number, line in _lines(data):
        try:
            documents.append(Document(parse_json(line.decode("utf-8", "surrogatepass")), number))
        except ValueError as error:
            if not documents and not bad_lines and _is_unfinished(error):
                return _multiline_documents(data), []
            bad_lines.append(_fault(error, number))
            if len(bad_lines) > MAX_BAD_LINES:
                raise bad_lines[0] from None
    if not documents:
        raise bad_lines[0] if bad_lines else Fault("the file is empty")
    return documents, bad_lines


def peek(path: Path) -> Any:
    """The value on a file's first line, or None, without reading all of a large file."""
    try:
        head = _as_utf8(bytearray(next(_chunks(path), b"")))
        _, line = next(_lines(head), (0, b""))
        return parse_json(line.decode("utf-8", "surrogatepass"))
    except (Fault, ValueError):
        return None  # whoever reads the file in full reports the fault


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


def _chunks(path: Path) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            stream: io.BufferedIOBase = file
            if file.peek().startswith(b"\x1f\x8b"):
                stream = gzip.GzipFile(fileobj=file)
            elif file.peek().startswith(b"\xfd7zXZ\x00"):
                stream = lzma.LZMAFile(file)  # noqa: SIM115 (closing `file` is enough)
            while chunk := stream.read(_CHUNK):
                yield chunk
    except (EOFError, gzip.BadGzipFile, lzma.LZMAError, zlib.error) as error:
        raise Fault(f"the compressed data is damaged or cut off ({error})") from None
    except OSError as error:
        raise Fault.unreadable(error) from None


def _as_utf8(data: bytearray) -> bytearray:
    encoding = json.detect_encoding(data)
    if encoding.startswith("utf-8"):
        return data
    # Not final: a character cut off at the end should spoil its own line and no more.
    decoder = codecs.getincrementaldecoder(encoding)("surrogatepass")
    try:
        return bytearray(decoder.decode(data), "utf-8", "surrogatepass")
    except UnicodeError:
        raise Fault(f"not valid {encoding.upper()} text; save the file as UTF-8") from None


def _lines(data: bytearray) -> Iterator[tuple[int, bytes]]:
    # Latin-1 maps each byte to itself, so this splits lazily at LF, CRLF and CR and at nothing else.
    for number, text in enumerate(io.TextIOWrapper(io.BytesIO(data), "latin-1"), 1):
        # Files joined end to end have a byte-order mark at each seam.
        if line := text.encode("latin-1").removeprefix(codecs.BOM_UTF8).rstrip():
            yield number, line


def _is_unfinished(error: ValueError) -> bool:
    """Whether a line was good JSON as far as it went, as the first line of an indented document is."""
    return isinstance(error, json.JSONDecodeError) and error.pos >= len(error.doc)


def _multiline_documents(data: bytearray) -> list[Document]:
    documents = []
    line, counted, end = 1, 0, 0
    try:
        text = data.decode("utf-8", "surrogatepass").removeprefix("\ufeff")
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
    too_deep = f"nested more than {MAX_DEPTH} levels deep"
    try:
        value, end = _DECODER.raw_decode(text, start)
    except RecursionError:
        raise ValueError(too_deep) from None
    level = [value] if isinstance(value, dict | list) else []
    for _ in range(MAX_DEPTH):
        children = (item.values() if isinstance(item, dict) else item for item in level)
        level = [child for group in children for child in group if isinstance(child, (dict, list))]
        if not level:
            return value, end
    raise ValueError(too_deep)


def _fault(error: ValueError, line: int) -> Fault:
    if isinstance(error, UnicodeDecodeError):
        return Fault("not UTF-8 text; save the file as UTF-8", f"line {line}")
    if isinstance(error, json.JSONDecodeError):
        cut_off = _is_unfinished(error) or error.msg.startswith("Unterminated")
        cause = "it is cut off" if cut_off else error.msg
        return Fault(f"not valid JSON ({cause})", f"line {line}, column {error.colno}")
    return Fault(str(error), f"line {line}")

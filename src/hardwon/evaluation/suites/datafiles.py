"""Read a data set's files, which can be far larger than any trace."""

from __future__ import annotations

import gzip
import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from hardwon.errors import InvalidInputError, MissingExtraError


def read(file: Path) -> Any:
    """The value of a JSON file, or the rows of JSON Lines or Parquet. JSON may be gzipped."""
    if file.suffix == ".parquet":
        try:
            from pyarrow import parquet
        except ImportError:
            raise MissingExtraError.needed_for("A Parquet file", "parquet") from None
        return parquet.read_table(file).to_pylist()
    with gzip.open(file) if file.suffix == ".gz" else file.open("rb") as stream:
        if ".jsonl" in file.suffixes:
            return [json.loads(line) for line in stream if line.strip()]
        return json.load(stream)


@contextmanager
def expecting(layout: str, file: Path) -> Iterator[None]:
    """Whatever goes wrong in taking a file apart means that it is not the file that the suite needs."""
    try:
        yield
    except (OSError, EOFError, zlib.error, LookupError, TypeError, ValueError, AttributeError) as error:
        cause = f"no field {error}" if isinstance(error, KeyError) else " ".join(str(error).split())[:120]
        raise InvalidInputError(f"{file} cannot be read as {layout} ({cause}): check --data") from error

"""Reads the records of JSON Lines and Parquet files."""

import json
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from riemb.errors import InputError
from riemb.io.lines import read_lines
from riemb.runtime.extras import needing

# Where a record is, for messages, and its fields.
Record = tuple[str, dict[str, Any]]


# JSON writes an emoji as two escapes. Where a text was cut between them, no file can hold the rest.
_ESCAPE = re.compile(r"\\(?:\\|ud[89ab]..\\ud[c-f]..|(ud[89a-f]..))", re.IGNORECASE)


class _Number(str):
    """A number of a JSON file, as it was written."""


def typed(value: Any) -> Any:
    """A record's value with its numbers as numbers."""
    if isinstance(value, dict):
        return {name: typed(inner) for name, inner in value.items()}
    if isinstance(value, list):
        return list(map(typed, value))
    return json.loads(value) if isinstance(value, _Number) else value


def read_json(path: Path, encoding: str | None) -> Iterator[Record]:
    """One value to a line, or one array or object.

    A bare string, or a list of tokens, is a text.
    """
    lines = (
        (at, line)
        for at, line in enumerate(read_lines(path, encoding), 1)
        if line.strip() and line[:3] != "```"
    )
    first = list(islice(lines, 2))
    starts = [line.lstrip()[0] for _, line in first]
    if starts[:1] == ["["] and not (starts == ["[", "["] and first[0][1].rstrip().endswith("]")):
        whole = "".join(line for _, line in chain(first, lines))
        for index, value in enumerate(_parse(whole, path, first[0][0]), 1):
            yield _record(value, f"{path}, item {index}")
    elif starts[:1] == ["{"] and first[0][1].rstrip().endswith(("{", "[")):
        whole = "".join(line for _, line in chain(first, lines))
        yield _record(_parse(whole, path, first[0][0]), str(path))
    else:
        for number, line in chain(first, lines):
            yield _record(_parse(line, path, number), f"{path}, line {number}")


def import_pyarrow(path: Path) -> Any:
    with needing("parquet", f"the Parquet file {path}"):
        import pyarrow.parquet
    return pyarrow


def is_parquet(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(5) == b"PAR1\x15"


def parquet_schema(path: Path) -> Any:
    """None for a folder or another kind of file."""
    if not (path.is_file() and is_parquet(path)):
        return None
    return import_pyarrow(path).parquet.read_schema(path)


def read_parquet(path: Path, wanted: set[str] | None) -> Iterator[Record]:
    """`wanted` names the columns to read, in lower case, or is None for all. Others are empty."""
    pyarrow = import_pyarrow(path)
    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            names = file.schema_arrow.names
            columns = [
                n for n in names if wanted is None or n.strip().casefold() in wanted
            ] or names[:1]
            batches = file.iter_batches(1024, columns=columns)
            for number, row in enumerate(chain.from_iterable(b.to_pylist() for b in batches), 1):
                yield f"{path}, row {number}", dict.fromkeys(names) | row
    except (pyarrow.ArrowException, OSError) as error:
        raise InputError(f"{path} is damaged or not Parquet: {error}") from None


def _parse(text: str, path: Path, first_line: int) -> Any:
    try:
        # Numbers stay as they are written, because ids are opaque.
        return json.loads(
            _ESCAPE.sub(_without_half_characters, text.rstrip()),
            parse_int=_Number,
            parse_float=_Number,
            parse_constant=lambda _: None,
            strict=False,
        )
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise InputError(
            f"{path}, line {line}: not valid JSON ({error.msg}); riemb reads one object to a line, "
            "or one array of objects"
        ) from None
    except RecursionError:
        raise InputError(f"{path}, line {first_line}: the JSON is nested too deeply") from None


def _without_half_characters(escape: re.Match[str]) -> str:
    return "\N{REPLACEMENT CHARACTER}" if escape[1] else escape[0]


def _record(value: Any, place: str) -> Record:
    if not isinstance(value, dict | str | list):
        raise InputError(
            f'{place}: expected an object such as {{"text": "..."}}, got {value!r:.60}'
        )
    return place, {"text": value} if isinstance(value, str | list) else value

"""Reads the sheets of Excel and OpenDocument workbooks."""

import csv
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from riemb.errors import InputError
from riemb.io.lines import open_bytes, plain_name

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def is_workbook(path: Path) -> bool:
    return plain_name(path).suffix.lower() in SUFFIXES


def sheet_names(path: Path) -> list[str]:
    with _opened(path) as workbook:
        return workbook.sheet_names


def sheet_lines(path: Path, sheet: str) -> list[str]:
    """The sheet as the lines of a CSV file, so that the table reader finds its header."""
    with _opened(path) as workbook:
        if sheet not in workbook.sheet_names:
            raise InputError(f"{path} has no sheet {sheet!r}; it has {workbook.sheet_names}")
        rows = workbook.get_sheet_by_name(sheet).to_python(skip_empty_area=False)
    text = io.StringIO(newline=None)
    csv.writer(text).writerows(map(_as_typed, row) for row in rows)
    text.seek(0)
    return list(text)


def _as_typed(cell: Any) -> Any:
    """A workbook stores whole numbers as floats."""
    return int(cell) if isinstance(cell, float) and cell.is_integer() else cell


@contextmanager
def _opened(path: Path) -> Iterator[CalamineWorkbook]:
    with open_bytes(path) as stream:
        try:
            yield CalamineWorkbook.from_filelike(stream)
        except CalamineError as error:
            raise InputError(f"{path} is damaged or not a workbook: {error}") from None

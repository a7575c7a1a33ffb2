"""Reads scores as people and spreadsheets write them, decimal commas included."""

import math
import unicodedata
from pathlib import Path

from riemb.errors import InputError


def as_number(cell: str) -> float:
    try:
        return float(unicodedata.normalize("NFKC", cell).replace(",", ".").replace("−", "-"))
    except ValueError:
        return math.nan


def is_number(cell: str) -> bool:
    return math.isfinite(as_number(cell))


def read_score(cell: str, path: Path, line: int, column: int) -> float:
    if not is_number(cell):
        raise InputError(
            f"{path}, line {line}: the score in column {column + 1}, {cell!r:.60}, is not a number"
        )
    return as_number(cell)

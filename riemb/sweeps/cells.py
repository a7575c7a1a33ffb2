"""The status of each cell of a sweep, in a small file of its own, since cells run in parallel."""

import hashlib
import json
import re
from pathlib import Path
from typing import NamedTuple

from riemb.io.safe_files import read_file, written_aside

FOLDER = ".riemb-sweep"
DONE, KEPT, SKIPPED, FAILED, UNFINISHED = "done", "already done", "skipped", "failed", "unfinished"
DIVERGED = "diverged"  # in a search, where that is a result and no failure
_LONGEST_NAME = 120


class Cell(NamedTuple):
    name: str
    values: dict[str, str]  # of the swept keys
    launch: str  # tells one command's cells from an earlier one's
    status: str = UNFINISHED
    detail: str = ""
    merit: float | None = None  # in a search: the validation score, negated if it is minimised


def write_cell(sweep: Path, key: str, cell: Cell) -> None:
    """`key` tells the cell from the others, whichever folder it turns out to have."""
    with written_aside(sweep / FOLDER / f"{key}.json") as draft:
        draft.write_text(json.dumps(cell._asdict()), "utf-8")


def read_cells(sweep: Path) -> list[Cell]:
    paths = (sweep / FOLDER).glob("*.json")
    cells = [read_file(path, lambda path: Cell(**json.loads(path.read_bytes()))) for path in paths]
    return sorted(cells, key=lambda cell: cell.name)


def cell_name(values: dict[str, str]) -> str:
    """A folder name for a sweep's cell, such as `model.r1=1,seed=0`."""
    pairs = values.items()
    exact = ",".join(f"{key}={value}" for key, value in pairs)
    safe = ",".join(f"{key}={re.sub(r'[^A-Za-z0-9_.+-]+', '_', value)}" for key, value in pairs)
    if safe == exact and len(safe) <= _LONGEST_NAME:
        return safe
    # Different values must never share a folder.
    return f"{safe[:_LONGEST_NAME]}-{hashlib.sha256(exact.encode()).hexdigest()[:8]}"

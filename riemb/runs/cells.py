"""The status of each cell of a sweep, in a small file of its own, since cells run in parallel."""

import hashlib
import json
from pathlib import Path
from typing import NamedTuple

from riemb.io.safe_files import read_file, written_aside

FOLDER = ".riemb-sweep"
DONE, KEPT, SKIPPED, FAILED, UNFINISHED = "done", "already done", "skipped", "failed", "unfinished"


class Cell(NamedTuple):
    name: str
    values: dict[str, str]  # of the swept keys
    launch: str  # tells one command's cells from an earlier one's
    status: str = UNFINISHED
    detail: str = ""


def write_cell(sweep: Path, cell: Cell) -> None:
    name = hashlib.sha256(cell.name.encode()).hexdigest()[:16]
    with written_aside(sweep / FOLDER / f"{name}.json") as draft:
        draft.write_text(json.dumps(cell._asdict()), "utf-8")


def read_cells(sweep: Path) -> list[Cell]:
    paths = (sweep / FOLDER).glob("*.json")
    cells = [read_file(path, lambda path: Cell(**json.loads(path.read_bytes()))) for path in paths]
    return sorted(cells, key=lambda cell: cell.name)

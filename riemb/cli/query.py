"""What the commands that question a trained model share."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import riemb
from riemb.settings import setting

if TYPE_CHECKING:
    from riemb.model import Model


@dataclass
class Query:
    checkpoint: str | None = setting(None, "a run folder")
    device: str = setting("auto", "cpu, cuda, cuda:N or auto")

    def load(self) -> "Model":
        if not self.checkpoint:
            raise ValueError("name a run folder with checkpoint=FOLDER")
        return riemb.load(self.checkpoint, self.device)


def print_table(rows: Iterable[Sequence[str]]) -> None:
    """Print rows of equal length in aligned columns."""
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())

"""Lays out tables of text."""

from collections.abc import Iterable, Sequence
from typing import Any

from tabulate import tabulate

from riemb.io.terminal import printable


def aligned(rows: Iterable[Sequence[str]], style: str = "plain", **options: Any) -> str:
    """Rows in one of tabulate's styles. A cell that looks like a number stays as it is."""
    text = tabulate(
        [list(map(printable, row)) for row in rows],
        tablefmt=style,
        disable_numparse=True,
        **options,
    )
    return text and text + "\n"

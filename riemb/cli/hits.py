"""Prints the documents that a search found."""

from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

from riemb.cli.printing import print_table
from riemb.errors import UserError

if TYPE_CHECKING:
    from riemb.model import Model

# Looking a hit's text up again in a longer corpus would take longer than the search.
_MOST_TOKENS_READ = 1_000_000


def print_hits(model: "Model", hits: list[tuple[int, float]]) -> None:
    """Under a header that says whether the first column holds ids or rows."""
    from riemb.text.labels import as_text

    ids, labels, rows = model.document_ids, model.document_labels, [row for row, _ in hits]
    columns = {
        "id" if ids else "row": [(ids[row] or f"row:{row}") if ids else str(row) for row in rows],
        "score": [f"{score:.4f}" for _, score in hits],
        "label": [as_text(labels[row]) for row in rows] if labels else [],
        "text": _openings(model, rows),
    }
    shown = {name: cells for name, cells in columns.items() if cells}
    print_table([list(shown), *zip(*shown.values(), strict=True)])


def _openings(model: "Model", rows: list[int]) -> list[str]:
    """The first words of these documents: an index keeps them, and other runs look them up."""
    from riemb.runs.inputs import stored_texts
    from riemb.text.annotations import opening

    run = model._as_run()
    if run.annotations.openings is not None:
        return [run.annotations.openings[row] or "" for row in rows]
    needed = max(rows, default=-1) + 1
    if (
        run.settings.get("data", {}).get("path")
        and run.document_lengths[:needed].sum() <= _MOST_TOKENS_READ
    ):
        with suppress(UserError, OSError):  # the file has moved or changed
            found = list(map(opening, islice(stored_texts(run, "hits need"), needed)))
            return [found[row] for row in rows]
    return []

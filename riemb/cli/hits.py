"""Prints the documents that a search found."""

import logging

import riemb
from riemb.cli.printing import print_table
from riemb.config.inputs import quiet
from riemb.errors import UserError
from riemb.text.annotations import opening
from riemb.text.labels import as_text

logger = logging.getLogger(__name__)

# Looking a hit's text up again in a longer corpus would take longer than the search.
_MOST_TOKENS_READ = 20_000_000


def print_hits(model: "riemb.Model", hits: list[tuple[int, float]]) -> None:
    """Under a header that says whether the first column holds ids or rows."""

    ids, labels, rows = model.document_ids, model.document_labels, [row for row, _ in hits]
    columns = {
        "id" if ids else "row": [(ids[row] or f"row:{row}") if ids else str(row) for row in rows],
        "score": [f"{score:.4f}" for _, score in hits],
        "label": [as_text(labels[row]) for row in rows] if labels else [],
        "text": _openings(model, rows),
    }
    shown = {name: cells for name, cells in columns.items() if cells}
    print_table([list(shown), *zip(*shown.values(), strict=True)])


def _openings(model: "riemb.Model", rows: list[int]) -> list[str]:
    """The first words of these documents, read from the model's data."""
    from riemb.store.stored_texts import stored_texts

    kept = model.annotations.openings or ()
    if len(kept) and all(kept[row] is not None for row in rows):
        return [kept[row] or "" for row in rows]
    if model.document_lengths.sum() > _MOST_TOKENS_READ:
        return []
    try:
        with quiet():
            texts, wanted = stored_texts(model, "to show their first words, hits need"), set(rows)
            found = {row: opening(text) for row, text in enumerate(texts) if row in wanted}
    except (UserError, OSError) as reason:
        logger.info("%s", reason)
        return [kept[row] or "" for row in rows] if kept else []
    return [found[row] for row in rows]

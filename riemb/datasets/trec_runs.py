"""Reads a TREC run: lines of query, Q0, document, rank, score and the run's name."""

import unicodedata
from pathlib import Path

import numpy as np

from riemb.errors import InputError
from riemb.io.numbers import read_score
from riemb.io.tables import Expected, open_table


def read_run(path: Path) -> dict[str, list[tuple[str, float]]]:
    """As trec_eval does, it ignores the ranks, and orders by float32 score and then by id."""
    table = open_table(path, Expected("\t;, ", 5, notes=("#",)))
    if table.width > 6:
        raise InputError(f"{path} has {table.width} columns, and a TREC run has six")
    table.announce(query=0, document=2, score=4)
    found: dict[str, dict[str, float]] = {}
    for line, cells in table.rows():
        query, document = (unicodedata.normalize("NFC", cells[at].strip()) for at in (0, 2))
        if document in found.setdefault(query, {}):
            raise InputError(f"{path}, line {line}: query {query} already has document {document}")
        found[query][document] = float(np.float32(read_score(cells[4], path, line, 4)))
    return {
        query: sorted(scores.items(), key=lambda hit: hit[::-1], reverse=True)
        for query, scores in found.items()
    }

"""Finds the queries that are also documents, and would only find themselves."""

import logging
from collections.abc import Mapping

import numpy as np

from riemb.errors import UserError
from riemb.search.stored_passages import StoredPassages
from riemb.store.run import Run
from riemb.store.stored_texts import Text, stored_texts
from riemb.text.source import quiet

logger = logging.getLogger(__name__)

# A query of so many words is its document even if that has a title before them.
_LONG_QUERY = 10


def skipped_in_run(run: Run, queries: Mapping[str, Text]) -> set[str]:
    """The queries that have both the id and the text of a document."""
    documents = run.document_ids or ()
    rows = {name: row for row, name in enumerate(documents) if name and name in queries}
    words = {name: _known_words(run, queries[name]) for name in rows}
    lengths = dict(zip(rows, run.document_lengths[list(rows.values())].tolist(), strict=True))
    alike = {row: name for name, row in rows.items() if _may_be(len(words[name]), lengths[name])}
    if not alike:
        return set()
    try:
        with quiet():
            texts = {r: text for r, text in enumerate(stored_texts(run, "")) if r in alike}
        same = {
            n for r, n in alike.items() if _known_words(run, texts[r])[-len(words[n]) :] == words[n]
        }
    except (UserError, OSError):
        # Without the texts there are only their lengths, and by chance few of those agree.
        same = {name for name in rows if len(words[name]) == lengths[name]}
        same = same if len(same) > max(2, len(rows) / 2) else set()
    return _reported(same)


def skipped_in_index(stored: StoredPassages, queries: Mapping[str, Text]) -> set[str]:
    """The queries whose words are all in the document of their id, which is about as long."""
    same = set()
    for name, key in stored.storage.keys_of(queries).items():
        tokens, row = stored.encoder.tokens(queries[name]), np.searchsorted(stored.keys, key)
        if _may_be(len(tokens), stored.document_lengths[row]):
            holders = (stored.owners[stored.entries(term)["slot"]] for term in stored.terms(tokens))
            if all(row in rows for rows in holders):
                same.add(name)
    return _reported(same)


def _reported(same: set[str]) -> set[str]:
    if same:
        logger.info(
            "%d queries are documents too; with skip_own_id=false they would find themselves",
            len(same),
        )
    return same


def _may_be(query_words: int, document_words: int) -> bool:
    most = 2 * query_words if query_words >= _LONG_QUERY else query_words
    return 0 < query_words <= document_words <= most


def _known_words(run: Run, text: Text) -> list[int]:
    rows = map(run.find_token, run.tokenizer.tokens_of(text, run.vocabulary))
    return [row for row in rows if row is not None]

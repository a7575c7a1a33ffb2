"""From a run back to its texts, which it does not hold."""

import hashlib
import logging
from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from riemb.config.inputs import changed_keys, find_source
from riemb.config.settings import ReadingSettings, StoredInput
from riemb.errors import InputError, MissingFileError, UserError
from riemb.store.data_paths import recall_path, remember_path
from riemb.store.run import Run
from riemb.text.annotations import add_to_hash
from riemb.text.source import Source, quiet

logger = logging.getLogger(__name__)

Text = str | Sequence[str]


def stored_texts(run: Run, purpose: str) -> Iterator[Text]:
    """The texts of a run's documents, read again. A change is refused, at the latest at the end."""
    row = 0
    for data in run.provenance.inputs or [run.data]:
        where = replace(data, path=recall_path(data))
        if where.path is None and where.name == "texts":
            raise InputError(
                f"{purpose} the texts, which a model does not hold; name a file of them with "
                "data.path, or train with baselines=True"
            )
        try:
            source = find_source(where)
        except MissingFileError as missing:
            if where.path is None:
                raise
            raise MissingFileError(
                f"{purpose} the model's own texts, and {missing}; say where they are with data.path"
            ) from None
        for text in _checked(run, data, source, row, purpose):
            row += 1
            yield text
    if row != len(run.document_lengths):
        raise _changed(purpose, source)


def texts_to_show(run: Run, rows: set[int], purpose: str, level: int) -> dict[int, Text]:
    """The texts at these rows. If they cannot be read, the reason is logged at this level."""
    try:
        with quiet():
            return {row: text for row, text in enumerate(stored_texts(run, purpose)) if row in rows}
    except (UserError, OSError) as reason:
        logger.log(level, "%s", reason)
        return {}


def find_texts(run: Run, given: ReadingSettings) -> None:
    """Check that `given.path` holds the run's texts, or those added to it, and remember that."""
    refusals = []
    for data in run.provenance.inputs or [run.data]:
        keys: dict[str, Any] = {"path": given.path} | changed_keys(given)
        source = find_source(replace(data, **keys))
        try:
            deque(_checked(run, data, source, 0, "data.path must name"), maxlen=0)
        except InputError as refusal:
            refusals.append(refusal)
        else:
            vars(data).update(changed_keys(given))
            remember_path(data, Path(given.path or ""))
            return
    raise refusals[0]


def _checked(run: Run, data: StoredInput, source: Source, row: int, purpose: str) -> Iterator[Text]:
    """The source's texts, which should be those of the run's documents from this row on."""
    digest, lengths = hashlib.sha256(), iter(run.document_lengths[row:].tolist())
    for document in source.read():
        add_to_hash(digest, document.text)
        length = next(lengths, None)
        # An older run has no hash, but it has the number of known words in each document.
        if length is not None and data.texts_hash is None and run.documents is not None:
            tokens = run.tokenizer.tokens_of(document.text, run.vocabulary)
            if sum(run.find_token(token) is not None for token in tokens) != length:
                length = None
        if length is None:
            raise _changed(purpose, source)
        yield document.text
    if not digest.hexdigest().startswith(data.texts_hash or ""):
        raise _changed(purpose, source)


def _changed(purpose: str, source: Source) -> InputError:
    return InputError(f"{purpose} the model's own texts, and {source.origin} has changed")

"""From an index to a model of densities, and back."""

import logging
from contextlib import suppress
from itertools import pairwise

import numpy as np
import torch
from torch.nn.functional import normalize

from riemb.config.settings import StoredInput
from riemb.encoders.base import Encoded, TextEncoder
from riemb.errors import InputError, UserError
from riemb.pooling.densities import Collection
from riemb.recipes.density import with_documents, word_counts
from riemb.runtime.devices import allowed_cpus
from riemb.search import postings
from riemb.search.changes import Change
from riemb.search.encoding import Work, as_codes
from riemb.search.storage import BLOCK_SLOTS, Storage
from riemb.search.stored_passages import StoredPassages
from riemb.store.run import Run
from riemb.store.stored_texts import stored_texts
from riemb.text.bags import Bags
from riemb.text.source import Document

logger = logging.getLogger(__name__)


def density_run(stored: StoredPassages) -> Run:
    """One density for each whole document, from its word counts and today's statistics."""
    run: Run = stored.encoder.word_model()
    terms, device = stored.storage.terms(), run.device
    numbers = np.array([number for number, _, _ in terms], np.int64)
    rows = np.array([run.vocabulary.get(term, -1) for _, term, _ in terms], np.int64)
    bags = list(stored.bags())
    if not bags:
        raise InputError("this index has no documents")
    pairs, sizes = np.concatenate(bags), np.array(list(map(len, bags)))
    words = rows[np.searchsorted(numbers, pairs["term"])]
    texts = Bags.of_counts(words, pairs["count"] * (words >= 0), sizes)
    run = with_documents(run.replace(annotations=stored.annotations), texts, allowed_cpus())
    if not stored.header.uncounted:
        return run
    # Documents that came without counts have only their spans, whose directions weigh the same.
    for slot in np.flatnonzero(stored.has_vector & (sizes[stored.owners] == 0)).tolist():
        row, columns = (
            stored.owners[slot],
            torch.from_numpy(stored.bases(np.array([slot]))[0].copy()),
        )
        basis, vector = normalize(columns).T, torch.from_numpy(stored.vectors[slot]).float()
        run.tables["documents"][row, :, : len(columns)] = (basis / basis.norm()).to(device)
        run.tables["document_vectors"][row, :, 0] = normalize(vector, dim=0).to(device)
        run.document_lengths[row] = int(stored.document_lengths[row])
    return run.replace(statistics={name: run.statistics[name] for name in Collection._fields})


def add_documents_of(run: Run, storage: Storage, encoder: TextEncoder) -> None:
    """Into an empty index. Each becomes one passage with no text, and keeps its density."""
    count, texts = len(run.document_lengths), _texts(run)
    notes = [
        getattr(run.annotations, name) or [None] * count for name in ("labels", "splits", "ids")
    ]
    spans = pairwise(np.zeros(count + 1, int) if texts is None else texts.offsets)
    rows = (() if texts is None else texts.tokens[start:end].tolist() for start, end in spans)
    tokens = ([run.vocabulary.words[row] for row in own] for own in rows)
    Change(storage, encoder, Work()).add(map(Document, tokens, *notes), 1, whole=True)
    header = storage.header()
    header.sources.append(StoredInput(name="the documents of a model"))
    header.tokens = {"all": int(run.document_lengths.sum()), "usual": 0, "new": 0}
    header.uncounted = texts is None
    storage.write_header(header)
    if texts is None:
        logger.warning(
            "This model has no word counts and its texts are gone, so the index's default method "
            "is words. Index all the texts again to match exact words too"
        )
        # The model's idf is ln((N + 1) / (n + ½)), for a word in n of its N documents.
        containing = ((count + 1) / run.statistics["word_idf"].double().exp() - 0.5).round()
        postings.count_terms(storage, run.vocabulary.words, containing.clamp_min(0).long().numpy())
    for slots in torch.arange(count).split(BLOCK_SLOTS):
        factors, vectors = run.tables["documents"][slots], run.tables["document_vectors"][slots]
        codes = as_codes(Encoded(factors.cpu(), vectors[..., 0].cpu()))
        postings.write_codes(
            storage, slots.numpy(), codes, run.document_lengths[slots].cpu().numpy()
        )


def _texts(run: Run) -> Bags | None:
    """From the counts that the run keeps, or else from its data."""
    if (counted := word_counts(run)) is not None:
        return Bags.of_counts(*counted)
    with suppress(UserError, OSError):
        return run.bags(stored_texts(run, "an index needs"))
    return None

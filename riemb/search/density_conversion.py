"""From an index to a model of densities, and back."""

import logging
from contextlib import suppress
from dataclasses import asdict
from itertools import pairwise

import numpy as np
import torch
from torch.nn.functional import normalize

from riemb.config.settings import StoredInput
from riemb.devices import allowed_cpus
from riemb.encoders.densities import Collection
from riemb.errors import InputError, UserError
from riemb.recipes.density import with_documents, word_counts
from riemb.search import postings
from riemb.search.changes import Change
from riemb.search.database import BLOCK_SLOTS, Database
from riemb.search.stored_passages import StoredPassages
from riemb.search.word_store import WordStore
from riemb.store.run import Run
from riemb.store.stored_texts import stored_texts
from riemb.text.bags import Bags
from riemb.text.source import Document

logger = logging.getLogger(__name__)


def as_run(stored: StoredPassages, device: torch.device) -> Run:
    """One density for each whole document, from its word counts and today's statistics."""
    run = stored.words.read().to(device)
    terms = stored.database.execute("SELECT number, term FROM terms ORDER BY number").fetchall()
    numbers = np.array([number for number, _ in terms], np.int64)
    rows = np.array([run.vocabulary.get(term, -1) for _, term in terms], np.int64)
    bags = list(stored.bags())
    if not bags:
        raise InputError("this index has no documents")
    pairs, sizes = np.concatenate(bags), np.array(list(map(len, bags)))
    words = rows[np.searchsorted(numbers, pairs["term"])]
    texts = Bags.of_counts(words, pairs["count"] * (words >= 0), sizes)
    run = with_documents(run.replace(annotations=stored.annotations), texts, allowed_cpus())
    if stored.is_counted:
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


def add_documents_of(run: Run, database: Database, words: WordStore) -> None:
    """Into an empty index. Each becomes one passage with no text, and keeps its density."""
    count, texts = len(run.document_lengths), _texts(run)
    notes = [
        getattr(run.annotations, name) or [None] * count for name in ("labels", "splits", "ids")
    ]
    spans = pairwise(np.zeros(count + 1, int) if texts is None else texts.offsets)
    rows = (() if texts is None else texts.tokens[start:end].tolist() for start, end in spans)
    tokens = ([run.vocabulary.words[row] for row in own] for own in rows)
    Change(database, words).add(map(Document, tokens, *notes), 1, whole=True)
    database.set_facts(other_data=[asdict(StoredInput(name="the documents of a model"))])
    if texts is None:
        logger.warning(
            "This model has no word counts and its texts are gone, so the index's default method "
            "is words. Index all the texts again to match exact words too"
        )
        # The model's idf is ln((N + 1) / (n + ½)), for a word in n of its N documents.
        containing = ((count + 1) / run.statistics["word_idf"].double().exp() - 0.5).round()
        postings.count_terms(database, run.vocabulary.words, containing.clamp_min(0).long().numpy())
        database.set_facts(uncounted=True)
    for slots in torch.arange(count).split(BLOCK_SLOTS):
        parts = (
            run.tables["documents"],
            run.tables["document_vectors"][..., 0],
            run.document_lengths,
        )
        factors, vectors, lengths = (part[slots].cpu().numpy() for part in parts)
        postings.write_geometry(database, slots.numpy(), factors, vectors, lengths)


def _texts(run: Run) -> Bags | None:
    """From the counts that the run keeps, or else from its data."""
    if (counted := word_counts(run)) is not None:
        return Bags.of_counts(*counted)
    with suppress(UserError, OSError):
        return run.bags(stored_texts(run, "an index needs"))
    return None

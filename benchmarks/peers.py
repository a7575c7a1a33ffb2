"""gensim on the same tokens as riemb, shuffled, in its fastest (`corpus_file`) mode."""

import random
import time
from pathlib import Path
from typing import Any

from gensim.models import Doc2Vec, Word2Vec

from riemb.datasets.corpora import named_source
from riemb.text import Tokenizer
from riemb.text.source import Document


def write_shuffled(data: str, path: Path) -> list[Document]:
    """Write a named data set's tokens, one document a line, and return the lines' documents.

    Rare words are left in.
    """
    pairs = [(" ".join(Tokenizer()(str(d.text))), d) for d in named_source(data).read()]
    random.Random(0).shuffle(pairs)
    path.write_text("".join(f"{line}\n" for line, _ in pairs if line), "utf-8")
    return [document for line, document in pairs if line]


def train_gensim(path: Path, with_documents: bool, **settings: Any) -> tuple[Any, float]:
    """Doc2Vec's DBOW or skip-gram, and its seconds of training alone."""
    model = Doc2Vec(dm=0, **settings) if with_documents else Word2Vec(sg=1, **settings)
    return timed(model, path)


def timed(model: Any, path: Path) -> tuple[Any, float]:
    model.build_vocab(corpus_file=str(path))
    start = time.perf_counter()
    model.train(
        corpus_file=str(path),
        total_examples=model.corpus_count,
        total_words=model.corpus_total_words,
        epochs=model.epochs,
    )
    return model, time.perf_counter() - start

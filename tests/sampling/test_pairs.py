from collections import Counter

import numpy as np
import pytest
import torch

from riemb.sampling import counting
from riemb.sampling.batches import Cooccurrences
from riemb.sampling.pairs import PairSampler
from riemb.text import Tokenizer
from riemb.text.cache import load_corpus
from riemb.text.given import memory_source


@pytest.mark.parametrize("held", [1 << 22, 60], ids=["in memory", "spilled"])
def test_an_epoch_holds_each_pair_once_with_its_count(held, monkeypatch):
    monkeypatch.setattr(counting, "_PAIRS", held)
    draw = np.random.default_rng(0)
    texts = [[f"w{n}" for n in draw.zipf(1.3, size) % 40] for size in (300, 0, 1, 2, 90)]
    corpus = load_corpus(memory_source(texts), Tokenizer(), 1)
    expected = Counter()
    for text in texts:
        rows = [corpus.vocabulary[word] for word in text]
        for distance in 1, 2, 3:
            for a, b in zip(rows, rows[distance:], strict=False):
                expected[a, b] += 1 / distance
                expected[b, a] += 1 / distance

    sampler = PairSampler(corpus, Cooccurrences(3), 0, torch.device("cpu"))
    chunks, found = list(sampler.chunks(1, 3)), []
    for batch in map(sampler.draw, chunks):
        rows = batch.tokens, batch.after, batch.context_rows, batch.pair_targets.exp()
        for word, count, near, counts in zip(*(part.tolist() for part in rows), strict=True):
            found += [((word, near[at]), counts[at]) for at in range(count)]
    assert len(found) == len(expected)
    assert dict(found) == pytest.approx(expected, rel=1e-5)
    rest = sampler.chunks(1, 3, skip=chunks[0].tokens)
    assert [chunk.segments.tolist() for chunk in rest] == [c.segments.tolist() for c in chunks[1:]]


def test_counts_are_cached_beside_the_tokens(train, caplog):
    caplog.set_level("INFO", "riemb")
    for _ in range(2):
        train(model="glove", window=7, epochs=1)
    assert caplog.text.count("Counting co-occurrences") == 1


def test_texts_without_a_pair_are_refused(train):
    with pytest.raises(ValueError, match="no co-occurrences"):
        train(["a", "b"] * 5, model="glove")

import numpy as np
import pytest
import torch
from scipy.stats import chisquare

from riemb.sampling.batches import Batch, Windows
from riemb.sampling.windows import SEGMENT_TOKENS, Sampler
from riemb.text import Tokenizer
from riemb.text.bags import Bags
from riemb.text.cache import load_corpus
from riemb.text.given import memory_source


@pytest.fixture(scope="module")
def corpus():
    draw = np.random.default_rng(0)
    lengths = [0, 1, 3 * SEGMENT_TOKENS + 5, *draw.integers(0, 300, 400), 0]
    texts = [[f"w{n}" for n in draw.zipf(1.3, length) % 50] for length in lengths]
    return load_corpus(memory_source(texts), Tokenizer(), 1)


def epoch(corpus, number=0, size=5000, seed=0, window=5, negatives=2, subsample=1e-3, shuffle=True):
    windows = Windows(window, negatives, subsample, shuffle)
    sampler = Sampler(corpus.bags, corpus.vocabulary.counts, windows, seed, torch.device("cpu"))
    batches = [sampler.draw(chunk) for chunk in sampler.chunks(number, -(-sampler.tokens // size))]
    return Batch(*map(torch.cat, zip(*(batch[:5] for batch in batches), strict=True)))


def test_without_subsampling_every_token_comes_once_with_its_document(corpus):
    batch = epoch(corpus, subsample=0, shuffle=False)
    assert batch.tokens.tolist() == corpus.tokens.tolist()
    assert (
        batch.documents.tolist() == np.repeat(range(len(corpus.lengths)), corpus.lengths).tolist()
    )
    assert sorted(epoch(corpus, subsample=0).documents.tolist()) == batch.documents.tolist()


def test_windows_stay_inside_their_document_and_shrink_uniformly(corpus):
    batch = epoch(corpus, window=4, subsample=1e-2)
    places = torch.arange(len(batch.tokens))
    assert torch.equal(batch.documents[places - batch.before], batch.documents)
    assert torch.equal(batch.documents[places + batch.after], batch.documents)
    inside = (batch.documents.roll(4) == batch.documents) & (
        batch.documents.roll(-4) == batch.documents
    )
    inside &= batch.documents != 2  # the one that is split into segments
    assert torch.equal(batch.before[inside], batch.after[inside])
    assert chisquare(batch.before[inside].bincount()[1:]).pvalue > 1e-3


def test_words_survive_with_word2vecs_probability(corpus):
    counts = corpus.vocabulary.counts
    ratio = 2e-3 / (counts / counts.sum())
    expected = counts * np.minimum(1, ratio**0.5 + ratio)
    found = epoch(corpus, subsample=2e-3).tokens.bincount().numpy()
    assert (abs(found - expected) < 4 * expected**0.5).all()


def test_negatives_follow_the_unigram_to_the_three_quarters_independently(corpus):
    negatives = epoch(corpus, negatives=2, subsample=0).negatives
    chance = corpus.vocabulary.counts**0.75 / (corpus.vocabulary.counts**0.75).sum()
    pairs = (negatives[:, 0] * 50 + negatives[:, 1]).bincount(minlength=2500)
    assert chisquare(pairs, np.outer(chance, chance).ravel() * len(negatives)).pvalue > 1e-3


def test_draws_depend_on_seed_and_epoch_but_not_on_chunking(corpus):
    first = epoch(corpus)
    assert all(map(torch.equal, first[:5], epoch(corpus, size=777)))
    for other in epoch(corpus, number=1), epoch(corpus, seed=1):
        assert other.documents[:2000].tolist() != first.documents[:2000].tolist()
        assert other.negatives[:50].tolist() != first.negatives[:50].tolist()


def test_a_chunk_in_which_nothing_survives_is_an_empty_batch(corpus):
    assert epoch(corpus, subsample=1e-30).negatives.shape == (0, 2)


def test_the_compiled_draws_are_the_same_bit_for_bit():
    draw = np.random.default_rng(0)
    texts = Bags.of_rows(draw.zipf(1.3, size) % 50 for size in (0, 1, 5000, 30, 0, 2))
    counts, windows = np.bincount(texts.tokens), Windows(4, 3, 0.01, True)
    plain, compiled = (
        Sampler(texts, counts, windows, 7, torch.device("cpu"), compiled=way)
        for way in (False, True)
    )
    for chunk in plain.chunks(3, 2):
        torch.testing.assert_close(compiled.draw(chunk), plain.draw(chunk))

"""The closed form, against a plain NumPy version of the manual's steps."""

import copy
import math
from collections import Counter

import numpy as np
import pytest
import torch
from mock_cuda import mock_cuda
from torch.testing import assert_close

import riemb

WORDS = [f"w{number}" for number in range(300)]


@pytest.fixture(scope="module")
def vectors():
    return np.random.default_rng(0).normal(0.3, 1, (len(WORDS), 40))


@pytest.fixture(scope="module")
def texts():
    draw = np.random.default_rng(1)
    lengths = [0, 1, 3, 4, 30, 50, 400, *draw.integers(5, 200, 30)]
    return [[WORDS[n % 300] for n in draw.zipf(1.1, length)] for length in lengths]


@pytest.fixture(scope="module")
def index(vectors, texts):
    return riemb.index(riemb.Model.from_vectors(WORDS, vectors), texts, rank=4).to_model()


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def by_hand(vectors, texts, rank):
    """The centred words, the idf, and each text's density, span and vector."""
    counts = Counter(word for text in texts for word in text)
    weights = np.array([counts[word] for word in WORDS]) ** 0.75
    words = dict(
        zip(WORDS, unit(unit(vectors) - np.average(unit(vectors), 0, weights)), strict=True)
    )
    containing = Counter(word for text in texts for word in set(text))
    idf = {
        w: math.log(1 + (len(texts) - containing[w] + 0.5) / (containing[w] + 0.5)) for w in WORDS
    }
    mean_length, found = np.mean([len(text) for text in texts]), []
    for text in texts[1:]:
        norm = 1.2 * (0.25 + 0.75 * len(text) / mean_length)
        c = {w: idf[w] ** 0.5 * tf * 2.2 / (tf + norm) for w, tf in Counter(text).items()}
        values, basis = np.linalg.eigh(sum(c[w] ** 2 * np.outer(words[w], words[w]) for w in c))
        roots, basis = values[-min(rank, len(c)) :] ** 0.5, basis[:, -min(rank, len(c)) :]
        mean = unit(sum(c[w] * idf[w] ** 0.5 * words[w] for w in c))
        found.append((basis * roots / roots.sum() @ basis.T, basis, mean))
    return words, idf, found


def test_densities_and_scores_follow_the_formulas(index, vectors, texts):
    words, idf, found = by_hand(vectors, texts, 4)
    assert_close(index.vectors, torch.tensor(np.array(list(words.values()))).float())
    wanted = torch.tensor(np.array([density for density, _, _ in found])).float()
    assert_close(index.covariance(index.documents.points[1:]), wanted, atol=2e-4, rtol=0)
    assert (index.documents.points[:3].norm(dim=1) > 0).sum(1).tolist() == [
        0,
        1,
        len(set(texts[2])),
    ]

    query = ["w3", "w250", "w3", "unknown"]
    scores = {
        row: sum(idf[q] * (np.sum((words[q] @ span) ** 2) + words[q] @ mean / 4) for q in query[:3])
        for row, (_, span, mean) in enumerate(found, 1)
    }
    assert dict(index.search(query, 1000, "words")) == pytest.approx(scores, abs=2e-3)


def test_embedding_and_adding_give_the_indexed_point(index, texts):
    assert_close(index.embed(texts[::-1]).flip(0), index.documents.points, atol=1e-4, rtol=0)
    more = riemb.index(index, [texts[5], ["w7", "w8"]], add=True).to_model()
    assert torch.equal(more.words.points, index.words.points)
    assert_close(more.documents.points[-2], more.documents.points[5], atol=1e-4, rtol=0)


def test_small_blocks_give_the_same_index(index, vectors, texts, monkeypatch):
    monkeypatch.setattr("riemb.recipes.density._BLOCK_TOKENS", 100)
    monkeypatch.setattr("riemb.pooling.densities._BLOCK_ENTRIES", 3000)
    again = riemb.index(riemb.Model.from_vectors(WORDS, vectors), iter(texts), rank=4).to_model()
    assert_close(again.state_dict(), index.state_dict(), atol=1e-4, rtol=0)
    assert_close(again.embed(texts), index.documents.points, atol=1e-4, rtol=0)


def test_whitening_evens_the_words_directions_out(vectors, texts):
    model = riemb.Model.from_vectors(WORDS, vectors * np.linspace(1, 6, 40))
    spreads = []
    for whitening in 0, 1:
        values = torch.linalg.svdvals(
            riemb.index(model, [WORDS], whitening=whitening).to_model().vectors
        )
        spreads.append(values[0] / values[-1])
    assert spreads[1] < 1.3 < 4 < spreads[0]


def test_a_gpu_makes_the_same_densities_with_no_more_kernels_for_more_texts(index, texts):
    def kernels(many):
        with mock_cuda() as counts:
            points = copy.deepcopy(index).to("cuda").embed(many).cpu()
        assert_close(points[: len(texts)], index.documents.points, atol=2e-4, rtol=0)
        return sum(count for key, count in counts.items() if key[0] == "kernel")

    assert kernels(texts) == kernels(texts * 20)

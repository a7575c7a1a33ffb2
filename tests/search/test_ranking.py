"""The default score, against its formula and against bm25s."""

import random

import bm25s
import numpy as np
import pytest
import torch

import riemb
from riemb.ranking import scores as ranking
from riemb.ranking.quantizing import decode_bases, encode_bases, encode_vectors
from riemb.search.passages import split_passages

WORDS = [f"w{number}" for number in range(400)]


def zipf_texts(count, lengths, seed=0):
    draw, weights = random.Random(seed), [1 / rank for rank in range(1, 401)]
    return [" ".join(draw.choices(WORDS, weights, k=draw.choice(lengths))) for _ in range(count)]


def bm25(texts, query):
    peer = bm25s.BM25(k1=1.2, b=0.75)
    peer.index([text.split() for text in texts], show_progress=False)
    return 2.2 * peer.get_scores(query)


def idf(texts, word):
    return np.log((len(texts) + 1) / (sum(word in text.split() for text in texts) + 0.5))


def exact_by_hand(passages, documents, owners, query):
    present = sum(idf(passages, q) * np.array([q in p.split() for p in passages]) for q in query)
    return bm25(passages, query) / 2 + bm25(documents, query)[owners] / 2 + present / 4


@pytest.fixture(scope="module")
def vectors():
    return riemb.Model.from_vectors(WORDS, np.random.default_rng(0).normal(size=(400, 64)))


def test_exact_words_score_bm25_of_the_passage_and_of_its_document(vectors):
    texts, query = zipf_texts(12, [5, 50, 1500]), ["w0", "w30", "w200", "w30"]
    cut = [(row, text[a:b]) for row, text in enumerate(texts) for a, b in split_passages(text)]
    owners, passages = map(list, zip(*cut, strict=True))
    wanted = exact_by_hand(passages, texts, owners, query)
    (ranked,) = riemb.index(vectors, texts).rank([query], 100, ranking.EXACT)
    assert len(passages) > len(texts)
    assert dict(zip(ranked.slots, ranked.scores, strict=True)) == pytest.approx(
        {slot: score for slot, score in enumerate(wanted) if score}, rel=1e-5
    )


def unit_columns(matrices):
    return matrices / np.linalg.norm(matrices.astype(float), axis=-2, keepdims=True)


def test_a_model_of_densities_and_an_index_score_by_one_formula(vectors):
    texts, query = zipf_texts(60, [3, 30, 80]), ["w1", "w17", "w40"]
    index = riemb.index(vectors, texts, rank=4)
    model, weights = index.to_model(), np.array([idf(texts, word) for word in query])
    spans = torch.nn.functional.normalize(model.documents.points, dim=1).numpy()
    points, v = (
        model.points_of(query)[..., 0].numpy(),
        model.document_vectors.points[..., 0].numpy(),
    )
    v = unit_columns(encode_vectors(v).T).T  # both keep it in eight bits

    def by_hand(spans):
        scores = exact_by_hand(texts, texts, slice(None), query)
        scores += (np.linalg.norm(points @ spans, axis=2) + v @ points.T / 4) @ weights
        shares = np.exp(scores / 2) / np.exp(scores / 2).sum()
        return dict(enumerate(scores + weights.sum() / 2 * v @ (shares @ v)))

    assert dict(model.search(query, 60)) == pytest.approx(by_hand(spans), abs=1e-3)
    # An index rounds each entry of a basis to the middle of one of 16 steps of 0.34 / √d.
    steps = np.floor(spans * 64**0.5 / 0.34).clip(-8, 7) + 0.5
    wanted_of_index = by_hand(unit_columns(steps) * spans.any(1, keepdims=True))
    assert dict(index.search(query, 60)) == pytest.approx(wanted_of_index, abs=1e-3)


@pytest.mark.parametrize("dim", [7, 100])
def test_four_bits_keep_a_columns_direction_and_drop_zero_columns(dim):
    factors = np.random.default_rng(0).normal(size=(50, dim, 3)).astype(np.float32)
    factors[0, :, 1:] = factors[1] = 0
    codes = encode_bases(factors)
    columns, sizes = decode_bases(codes, dim)
    assert (sizes[:3].tolist(), len(codes[2])) == ([1, 0, 3], 3 * ((dim + 1) // 2))
    wanted = factors.swapaxes(1, 2)[factors.any(1)]
    assert torch.cosine_similarity(torch.tensor(columns), torch.tensor(wanted)).min() > 0.97


@pytest.mark.parametrize("lengths", [[20], [20, 20, 20, 2000]], ids=["short", "long"])
def test_candidates_find_what_scoring_every_passage_finds(vectors, lengths, monkeypatch):
    texts = zipf_texts(1200 if len(lengths) == 1 else 600, lengths)
    index = riemb.index(vectors, texts, fields=[{"tens": row // 10} for row in range(len(texts))])
    queries = [text.split()[:4] for text in texts[:20]]
    found, deep = index.search_many(queries, 5), index.search_many(queries, 300)
    rare = index.search_many(queries, 10, where={"tens": 33})
    assert all(len(hits) == 300 for hits in deep)
    assert all({row for row, _ in hits} == set(range(330, 340)) for hits in rare)
    assert found == [hits[:5] for hits in index.search_many(queries, 40)]
    monkeypatch.setattr(ranking, "_FEW", 10**9)
    every = index.search_many(queries, 5)
    same = sum(len(dict(a).keys() & dict(b)) for a, b in zip(found, every, strict=True))
    assert same >= 90


def test_a_query_finds_a_document_by_related_words_alone(words):
    index = riemb.index(words, ["iron zinc tin"] * 1100 + ["wolf fox bear"])
    assert index.search("cat", 1)[0][0] == 1100

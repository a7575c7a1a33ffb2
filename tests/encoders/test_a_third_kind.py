"""A new kind of encoder is one class, and serves an index, a classifier, clusters and a map."""

import copy
import json
import pickle
import zlib

import numpy as np
import pytest
import torch
from sklearn.metrics import adjusted_rand_score
from torch.nn.functional import normalize

import riemb
from riemb.encoders.base import Encoded, TextEncoder, stored_tokenizer
from riemb.pooling.pool import pool
from riemb.ranking.scores import QueryVectors


class Hashing(TextEncoder):
    """A token's vector is drawn from the hash of its first three letters, less a fitted mean."""

    kind = "hashing"

    def __init__(self, tokenizer):
        super().__init__(tokenizer, dim=32, rank=4, vector_dim=32)

    def vectors(self, text):
        seeds = (zlib.crc32(token[:3].encode()) for token in self.tokens(text))
        drawn = [np.random.default_rng(seed).normal(size=self.dim) for seed in seeds]
        return normalize(torch.tensor(np.array(drawn)).float() - self.statistics.get("mean", 0))

    def fit(self, blocks, sample, threads):
        fitted = copy.copy(self)
        fitted.statistics = {"mean": torch.cat(list(map(self.vectors, sample))).mean(0)}
        return fitted

    def encode(self, texts, threads):
        tokens = list(map(self.vectors, texts))
        factors = [pool(each[None], torch.ones(1, len(each)), self.rank) for each in tokens]
        return Encoded(torch.cat(factors), normalize(torch.stack([each.sum(0) for each in tokens])))

    def encode_queries(self, texts):
        for tokens in map(self.vectors, texts):
            yield QueryVectors(tokens.numpy(), np.full(len(tokens), 1 / len(tokens), np.float32))

    @classmethod
    def restore(cls, state, opening):
        encoder = cls(stored_tokenizer(state.facts, opening))
        encoder.statistics = state.tensors
        return encoder


@pytest.fixture
def hashing():
    return Hashing(riemb.Tokenizer())


def test_an_index_over_it_is_searched_saved_changed_and_renewed(hashing, topics, tmp_path):
    riemb.index(None, topics[0], encoder=hashing, labels=topics[1]).save(tmp_path)
    index = riemb.load(tmp_path)
    # No document has these words, so only the encoder can match them.
    assert {row // 30 for row, _ in index.search("coppery steely", 5)} == {1}
    index.add(["a zebra"])
    index.renew()
    index.save()
    assert riemb.load(tmp_path).search("zebras")[0][0] == 90


def test_a_classifier_and_clusters_stand_on_it(hashing, topics, tmp_path):
    classifier = riemb.Classifier(encoder=hashing, progress=False).fit(*topics)
    classifier.save(tmp_path / "classifier")
    for opened in riemb.load(tmp_path / "classifier"), pickle.loads(pickle.dumps(classifier)):
        assert opened.predict(["coppery steely", "horses goats"]).tolist() == ["metal", "beast"]
    clusters = riemb.cluster(topics[0], 3, encoder=hashing, progress=False)
    assert adjusted_rand_score(topics[1], clusters.labels) == 1
    riemb.draw_map(clusters, topics[0][:9], tmp_path / "map.html", clusters.labels[:9])
    assert json.dumps(topics[0][0]) in (tmp_path / "map.html").read_text("utf-8")

"""Shortened runs on real text. `benchmarks/quality.py` measures the full ones."""

import pytest

import riemb

pytestmark = pytest.mark.real_data


@pytest.mark.parametrize("model", ["jose", "grassmann", "long_matrix"])
def test_ten_epochs_beat_tf_idf_on_20_newsgroups(model):
    trained = riemb.train(data="20news", model=model, epochs=10, progress=False)
    assert trained.metrics["classification"]["macro_f1"] > 0.72  # TF-IDF scores 0.70
    for table in trained.children():
        table.manifold.assert_check_point_on_manifold(table.weight)

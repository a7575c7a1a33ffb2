"""Shortened runs on real text. `benchmarks/quality.py` measures the full ones."""

import pytest

import riemb
from riemb.datasets.downloads import find_data_file
from riemb.io.lines import read_lines

pytestmark = pytest.mark.real_data


@pytest.mark.parametrize("model", ["jose", "grassmann", "long_matrix"])
def test_ten_epochs_beat_tf_idf_on_the_five_computer_newsgroups(model, tmp_path):
    header, *rows = read_lines(find_data_file("20news.tsv"))
    chosen = (row for row in rows if row.split("\t")[1].startswith("comp."))
    (path := tmp_path / "comp.tsv").write_text(header + "".join(chosen), "utf-8")
    settings = {"model": model, "epochs": 10, "threads": 1, "task": "classification"}
    trained = riemb.train(path, progress=False, baselines=True, **settings)
    ours, tf_idf = (trained.metrics[f"classification{name}"]["macro_f1"] for name in ("", "/tfidf"))
    assert ours > tf_idf > 0.5

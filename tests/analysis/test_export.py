import csv
from pathlib import Path

import numpy as np
import pytest
import torch
from scipy.stats import spearmanr

import riemb


def test_documents_keep_their_rows_in_npy_and_their_labels_in_the_projector(cli, train, topics):
    texts, labels = ["", *topics[0]], ["none", *topics[1]]
    model = train(texts, labels=labels, model="long_matrix", output="run")
    means = model.documents.points.mean(-1).numpy()
    status, out, err = cli("export", "checkpoint=run", "table=documents", "output=d.npy")
    assert (status, "column mean" in out, "1 documents have no known word" in err) == (
        0,
        True,
        True,
    )
    assert np.array_equal(np.load("d.npy"), np.vstack([np.zeros((1, 16)), means[1:]]))
    assert Path("d.names.txt").read_text().split() == list(map(str, range(91)))
    cli("export", "checkpoint=run", "table=documents", "output=d.tsv")
    assert np.array_equal(np.loadtxt("d.tsv", np.float32, delimiter="\t"), means[1:])
    assert Path("d.metadata.tsv").read_text().splitlines()[:2] == ["id\tlabel", "1\tfruit"]


def test_bases_and_senses_are_marked_as_unsigned(model_of, tmp_path):
    factor = [[0.6, 0], [0, 0.8], [0, 0]]
    model = model_of("spectahedron", {"a": factor})
    assert "unsigned 3 × 2 matrix" in riemb.export(model, tmp_path / "w.txt").form
    assert riemb.load(tmp_path / "w.txt").vectors[0].tolist() == pytest.approx(
        [0.6, 0, 0, 0, 0.8, 0]
    )
    assert "|cos|" in riemb.export(model, tmp_path / "s.bin", "senses").form
    senses = riemb.load(tmp_path / "s.bin")
    assert senses.vocabulary.words == ["a#1", "a#2"]
    assert senses.vectors.abs().tolist() == [[0, 1, 0], [1, 0, 0]]


def test_names_with_blanks_stay_distinct_and_no_file_is_overwritten_unasked(tmp_path):
    model, path = riemb.Model.from_vectors(["a b", "a_b"], torch.eye(2)), tmp_path / "v.txt"
    riemb.export(model, path)
    assert path.read_text() == "2 2\na_b#2 1 0\na_b 0 1\n"
    with pytest.raises(FileExistsError, match="overwrite=true"):
        riemb.export(model, path)
    path = path.rename(tmp_path / "v")
    riemb.export(model, path, format="binary", overwrite=True)
    assert [file.name for file in tmp_path.iterdir()] == ["v"]
    assert b"a_b \0\0\0\0" in path.read_bytes()


def test_csv_keeps_text_as_text_and_numbers_as_numbers(tmp_path, caplog):
    words = ["=sum(a1)", "007", "café", 'a,"b"', "mar-1", "true"]
    model = riemb.Model.from_vectors(words, -torch.rand(6, 2))
    riemb.export(model, tmp_path / "w.csv", format="csv")
    with (tmp_path / "w.csv").open(encoding="utf-8-sig", newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["name", "x1", "x2"]
    assert [row[0] for row in rows] == ["'=sum(a1)", "'007", "café", 'a,"b"', "'mar-1", "'true"]
    assert torch.equal(torch.tensor([[*map(float, row[1:])] for row in rows]), model.vectors)
    assert not caplog.records
    riemb.export(model, tmp_path / "bare.csv")
    assert (tmp_path / "bare.csv").read_bytes() == (tmp_path / "w.csv").read_bytes()


@pytest.mark.parametrize("name", ["long_matrix", "grassmann", "spectahedron"])
@pytest.mark.first_cases(1)
def test_projector_distances_can_follow_the_models_similarity(train, tmp_path, name):
    model = train(model=name, r1=2)
    riemb.export(model, tmp_path / "w.tsv", coordinates="similarity")
    written = torch.from_numpy(np.loadtxt(tmp_path / "w.tsv"))
    points = model.words.points
    similar = model.similarity(points[:, None], points[None])
    assert spearmanr(torch.cdist(written, written).flatten(), similar.flatten())[0] < -0.99

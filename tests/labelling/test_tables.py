"""What the commands do with a table can be done from Python."""

import csv
from pathlib import Path

import pytest

import riemb


@pytest.fixture(scope="module")
def words(train):
    return train(evaluate=False)


def rows_of(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_a_table_is_classified_and_its_least_certain_rows_are_named(words, topics, tmp_path):
    unlabelled = ["apple pear", "apple iron cat", "zinc tin", "!"]
    lines = [f"{text},{label}" for text, label in zip(*topics, strict=True)]
    table = tmp_path / "table.csv"
    table.write_text(
        "\n".join(["body,kind", *lines, *(f"{text}," for text in unlabelled)]), "utf-8"
    )
    keys = {"text_column": "body", "label_column": "kind", "label_next": 1, "map": False}
    classifier = riemb.classify_table(table, tmp_path / "out", riemb.Classifier(words), **keys)
    predicted = rows_of(tmp_path / "out/predictions.csv")
    assert [row["label_next"] for row in predicted] == ["", "yes", "", ""]
    assert classifier.label_next(unlabelled, 1) == [1]
    assert len(classifier.label_next(unlabelled)) == 3

    assert riemb.predict_table(riemb.load(tmp_path / "out"), table, tmp_path / "all.csv") == 94
    assert [row["predicted"] for row in rows_of(tmp_path / "all.csv")[:90]] == topics[1]


def test_a_table_is_clustered_and_a_model_draws_a_map(words, topics, topics_file, tmp_path):
    clusters = riemb.cluster_table(topics_file, tmp_path / "out", 3, words, map=False)
    found = [int(row["cluster"]) for row in rows_of(tmp_path / "out/documents.csv")]
    assert (found, clusters.sizes) == (clusters.labels.tolist(), [30, 30, 30])
    riemb.draw_map(words, topics[0][::10], tmp_path / "map.png", topics[1][::10])
    assert (tmp_path / "map.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(ValueError, match="2 labels for 9 texts"):
        riemb.draw_map(words, topics[0][::10], tmp_path / "other.png", ["a", "b"])


def test_a_typed_label_finds_its_row_after_another_program_saved_the_file(words, tmp_path):
    table, output = tmp_path / "table.csv", tmp_path / "out"
    table.write_text("text,label\napple,a\npear,a\niron,b\nzinc,b\ntin,\ntin,\n")
    riemb.classify_table(table, output, riemb.Classifier(words), map=False)
    (output / "predictions.csv").write_text("Text,Label,Label_Next,Row\ntin,,b,6.0\n")
    riemb.classify_table(table, output, riemb.Classifier(words), map=False)
    assert [row["row"] for row in rows_of(output / "predictions.csv")] == ["5"]

"""What a user types into an output is never lost."""

import csv
from pathlib import Path

import pytest

import riemb


def read(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def write(path, rows, delimiter=","):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, list(rows[0]), delimiter=delimiter)
        table.writeheader()
        table.writerows(rows)


def examples():
    return sum(scores["examples"] for scores in riemb.load("run").scores_.values())


@pytest.fixture
def classify(cli, train, topics):
    train(evaluate=False, output="words")
    rows = [
        {"text": t, "topic": c * (n % 3 == 0)} for n, (t, c) in enumerate(zip(*topics, strict=True))
    ]
    write("a.csv", rows)
    keys = "checkpoint=words", "data.path=a.csv", "data.label_column=topic", "map=false"
    assert cli("classify", *keys, "output=run", "label_next=5")[0] == 0
    return lambda *more: cli("classify", *keys, "output=run", "label_next=5", *more)


def type_labels(column="topic", delimiter=","):
    rows = read("run/predictions.csv")
    for row in rows:
        if row["label_next"]:
            row[column] = row["predicted"]
    write("run/predictions.csv", rows, delimiter)
    return Path("run/predictions.csv").read_bytes()


@pytest.mark.parametrize("keys", [[], ["overwrite=true"]])
def test_typed_labels_are_taken_up_round_after_round(classify, keys):
    first = type_labels()
    assert (classify(*keys)[0], examples()) == (0, 35)
    type_labels("label_next", ";")
    assert (classify(*keys)[0], examples()) == (0, 40)
    assert (classify("overwrite=true")[0], examples()) == (0, 40)
    assert Path("run/labels-1.csv").read_bytes() == first
    assert len(read("run/predictions.csv")) == 50


def test_a_row_has_its_number_and_is_found_by_its_text_once_the_table_is_sorted(classify, topics):
    rows = read("run/predictions.csv")
    assert all(topics[0][int(row["row"]) - 1] == row["text"] for row in rows)
    type_labels()
    write("a.csv", read("a.csv")[::-1])
    assert classify()[0] == 0
    assert (examples(), riemb.load("run").scores_["fruit"]["f1"]) == (35, 1)


@pytest.mark.parametrize("name", ["predictions.csv", "scores.csv"])
def test_no_command_replaces_an_edited_result(cli, classify, name):
    rows = [row | {"note": "ask Kim"} for row in read(f"run/{name}")]
    write(f"run/{name}", rows)
    others = ["cluster", "checkpoint=words"], ["index", "checkpoint=words"], ["train"]
    found = [classify("overwrite=true")]
    found += [cli(*keys, "data.path=a.csv", "output=run", "overwrite=true") for keys in others]
    assert all(status == 1 and f"{name} was edited" in log for status, _, log in found)
    assert read(f"run/{name}") == rows

"""Which cells are classes, and which mean that a row has no label."""

from pathlib import Path

import pytest

import riemb


@pytest.fixture
def labels_of(tmp_path):
    def read(cells, header="text,label", row="a b,{}", **keys):
        (path := tmp_path / "a.csv").write_text("\n".join([header, *map(row.format, cells)]) + "\n")
        small = {"min_count": 1, "epochs": 1, "dim": 4, "engine": "torch", "evaluate": False}
        return riemb.train(path, progress=False, **small | keys).document_labels

    return read


@pytest.mark.parametrize("doubtful", ["None", "NA"])
def test_none_and_na_are_classes_beside_blanks_and_are_refused_without(labels_of, doubtful):
    cells = ["Mild", doubtful, "N/A", "NaN", "null"]
    assert labels_of([*cells, ""]) == ["Mild", doubtful, None, None, None, None]
    with pytest.raises(ValueError, match=f"data.missing_label={doubtful}.*data.exact_labels=true"):
        labels_of(cells)
    assert labels_of(cells[:2], missing_label=doubtful) == ["Mild", None]
    assert labels_of(cells[:2], exact_labels=True) == cells[:2]


def test_rs_bare_na_is_no_label_and_its_quoted_one_is_a_class(labels_of):
    quoted = {"header": '"","text","label"', "row": '"1","a, ""NA""\nb",{}'}
    assert labels_of(['"EU"', "NA", '"APAC"'], **quoted) == ["EU", None, "APAC"]
    assert labels_of(['"EU"', "NA", '"NA"'], **quoted) == ["EU", None, "NA"]
    assert labels_of(["1", "NA", "2"]) == ["1", None, "2"]


def test_a_decimal_comma_between_semicolons_parts_no_labels(labels_of):
    assert labels_of(["1", "5", "1,5"], "text;label", "a b;{}") == ["1", "5", "1,5"]
    assert labels_of(["1", "5", '"1,5"']) == [["1"], ["5"], ["1", "5"]]


def test_a_folder_named_none_is_a_class(tmp_path, train):
    for name in "None", "Mild":
        (tmp_path / name).mkdir()
        (tmp_path / name / "a.txt").write_text("a b")
    assert train(tmp_path, min_count=1, epochs=1, evaluate=False).document_labels == [
        "Mild",
        "None",
    ]


def test_half_an_emoji_stops_no_command(cli, train):
    train(evaluate=False, output="words")
    lines = [f'{{"text": "{t} \\ud83d", "label": "{t}", "by": "\\ud83d"}}' for t in ("cat", "tin")]
    lines += [line.replace(" \\ud83d", " the \\ud83d\\ude00 \\\\ud83d") for line in lines]
    Path("a.jsonl").write_text("\n".join([*lines, '{"text": "dog \\udc00"}']))
    for command in "classify", "cluster", "index":
        assert cli(command, "checkpoint=words", "data.path=a.jsonl", f"output={command}")[0] == 0
    for suffix in "jsonl", "parquet":
        assert (
            cli("predict", "checkpoint=classify", "data.path=a.jsonl", f"output=b.{suffix}")[0] == 0
        )
    assert "the 😀 \\\\ud83d" in Path("b.jsonl").read_text()


def test_a_shards_format_is_logged_once(cli):
    Path("shards").mkdir()
    for name in "ab":
        Path(f"shards/{name}.csv").write_text("text\ncat dog\n")
    log = cli("index", "data.path=shards", "output=index", "model.dim=8", "train.epochs=1")[2]
    assert log.count("a.csv: a table") == 1

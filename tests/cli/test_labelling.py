import csv
import datetime
import json
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import riemb

SCRIPT = '</script><script>document.title="taken"</script><img src=x onerror=alert(1)> apple pear'


def read(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file))


def write(path, rows):
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(rows)


@pytest.fixture(scope="module")
def words(train, tmp_path_factory):
    train(evaluate=False, epochs=20, output=(path := tmp_path_factory.mktemp("words")))
    return f"checkpoint={path}"


@pytest.fixture
def tickets(cli, topics):
    rows = [
        [f"{n:03}", t, c if n % 2 else ""] for n, (t, c) in enumerate(zip(*topics, strict=True))
    ]
    rows += [["mixed", "apple iron cat", ""], ["odd", "???", ""], ["script", SCRIPT, ""]]
    write("tickets.csv", [["id", "body", "label"], *rows, ["sum", "=1+1 cat dog", ""]])
    return "data.path=tickets.csv", "data.text_column=body"


def test_classify_scores_each_class_and_predicts_the_unlabelled_rows(cli, tickets, words, topics):
    status, out, log = cli("classify", *tickets, words, "output=run", "label_next=1", "map=false")
    assert status == 0, log
    assert ["beast", "15", "1.000", "1.000"] in [line.split() for line in out.splitlines()]
    assert "1 row has no known word" in log
    header, *rows = read("run/predictions.csv")
    assert header == ["id", "body", "label", "predicted", "probability", "label_next", "row"]
    assert [(row[0], row[3]) for row in rows[:45]] == [
        (f"{n:03}", topics[1][n]) for n in range(0, 90, 2)
    ]
    assert [row[0] for row in rows if row[5]] == ["mixed"]
    assert (rows[-3][3:], rows[-1][1]) == (["", "", "", "92"], "'=1+1 cat dog")
    assert read("run/scores.csv")[1] == ["beast", "15", "1.0", "1.0"]


def test_predict_keeps_the_columns_as_they_were_typed(cli, tickets, words):
    cli("classify", *tickets, words, "output=run", "map=false")
    given = [["zip", "body", "n", "n", "predicted", "=name"]]
    given += [
        ["00501", "iron\ntin, zinc", "-1.50", "1e3 ", "x", "=A1"],
        ["007", "", "TRUE", "", "", "@a"],
    ]
    write("new.csv", given)
    status, _, log = cli("predict", "checkpoint=run", "data.path=new.csv", "output=out.csv")
    assert (status, "1 row has no known word" in log) == (0, True)
    header, first, second = read("out.csv")
    assert header == [
        "zip",
        "body",
        "n",
        "n_4",
        "predicted",
        "'=name",
        "predicted_2",
        "probability",
    ]
    assert first[:7] == [*given[1][:5], "'=A1", "metal"]
    assert 0.5 < float(first[7]) <= 1
    assert second == [*given[2][:5], "'@a", "", ""]
    assert cli("predict", "checkpoint=run", "data.path=new.csv", "output=out.csv")[0] == 1


def test_predict_keeps_the_types_of_json_and_parquet_and_takes_plain_lines(cli, tickets, words):
    cli("cluster", *tickets, words, "output=run", "k=3", "map=false")
    beast = int(riemb.load("run").predict(["cat dog"])[0])
    records = [{"body": "cat dog", "n": 7}, {"body": "cat", "n": None, "tags": ["a"]}]
    Path("a.jsonl").write_text("\n".join(map(json.dumps, records)))
    table = pa.table(
        {"body": ["cat"], "day": [datetime.date(2020, 1, 2)], "n": pa.array([1], "int8")}
    )
    pq.write_table(table, "a.parquet")
    Path("a.txt").write_text("cat dog\n")
    for name, suffix in (
        ("jsonl", "jsonl"),
        ("jsonl", "csv"),
        ("parquet", "parquet"),
        ("txt", "tsv"),
    ):
        status, _, log = cli(
            "predict", "checkpoint=run", f"data.path=a.{name}", f"output=b.{suffix}"
        )
        assert status == 0, log
    found = list(map(json.loads, Path("b.jsonl").read_text().splitlines()))
    assert found == [{"tags": None} | record | {"cluster": beast} for record in records]
    assert read("b.csv")[1:] == [["cat dog", "7", "", str(beast)], ["cat", "", '["a"]', str(beast)]]
    assert pq.read_table("b.parquet") == table.append_column("cluster", pa.array([beast]))
    assert read("b.tsv") == [["text\tcluster"], [f"cat dog\t{beast}"]]


def test_several_labels_in_a_cell(cli, words, topics):
    rows = list(zip(*topics, strict=True))
    rows += [(f"{topics[0][n]} {topics[0][30 + n]}", "fruit;metal") for n in range(30)]
    write("a.csv", [["text", "label"], *rows, [rows[-1][0], ""]])
    assert cli("classify", "data.path=a.csv", words, "output=run", "map=false")[0] == 0
    predicted, probabilities = read("run/predictions.csv")[1][2:4]
    assert (set(json.loads(predicted)), len(probabilities.split(", "))) == ({"fruit", "metal"}, 2)


def test_cluster_trains_its_own_words_and_lists_each_cluster(cli, tickets):
    status, out, log = cli("cluster", *tickets, "output=run", "model.dim=16", "threads=1")
    assert status == 0, log
    assert "silhouette" in log
    header, *rows = read("run/documents.csv")
    assert (header, len(rows), rows[0][0]) == (["id", "body", "label", "cluster"], 94, "000")
    for number, size, keywords, *typical in read("run/clusters.csv")[1:]:
        members = [row[1] for row in rows if row[3] == number]
        assert (len(members), keywords in out) == (int(size), True)
        assert set(filter(None, typical)) <= set(members)
    assert Path("run/map.png").read_bytes()[:4] == b"\x89PNG"


def test_a_folder_is_replaced_whole_and_never_takes_a_users_file(cli, tickets, words):
    Path("run").mkdir()
    Path("run/documents.csv").write_text("mine")
    assert (
        "would be overwritten" in cli("cluster", *tickets, words, "output=run", "overwrite=true")[2]
    )
    cli("classify", *tickets, words, "output=run", "map=false")
    again = ["classify", words, "output=run", "overwrite=true", "data.text_column=body"]
    assert "would be lost" in cli(*again, "data.path=run/predictions.csv")[2]
    assert "already holds" in cli("classify", *tickets, words, "output=run")[2]
    assert cli("neighbors", "checkpoint=run", "word=cat")[0] == 0
    assert cli("postprocess", words, "output=run", "overwrite=true")[0] == 0
    assert isinstance(riemb.load("run"), riemb.Model)
    assert [path.read_text() for path in Path("run").glob("*.csv")] == ["mine"]
    assert "no classifier" in cli("predict", "checkpoint=run", *tickets, "output=out.csv")[2]

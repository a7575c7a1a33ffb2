import json
from pathlib import Path

import pytest

import riemb
from riemb.datasets.query_files import read_query_file

pytestmark = pytest.mark.usefixtures("inputs")

QUERIES = {"1": "bicycle chain oil", "2": "ferry harbour", "3": "owls hunt mice"}
QUERIES |= {"4": "printer paper tray"}


@pytest.fixture
def index(train):
    return train("docs.jsonl", model="density", min_count=1, dim=32, output="run")


def read(text, name="queries.txt"):
    Path(name).write_text(text)
    return {key: " ".join(query.split()) for key, query in read_query_file(Path(name)).items()}


@pytest.mark.parametrize(
    "name",
    [
        *("queries_ok.tsv", "topics_trec.txt", "topics.xml", "queries_stray_tab.txt"),
        *("queries_other_id.csv", "queries_title.jsonl"),
    ],
)
def test_each_layout_gives_the_same_queries_and_a_perfect_score(index, name):
    assert read(Path(name).read_text(), name) == QUERIES
    scores = riemb.evaluate(index, "retrieval", queries=name, judgments="qrels.txt")
    assert scores["qrels"]["ndcg@10"] == 1


def test_ids_before_a_colon():
    assert read(Path("queries_colon.txt").read_text()) == {f"10{k}": v for k, v in QUERIES.items()}


@pytest.mark.parametrize(
    "text",
    [
        "7: owls\n\n9 : 1984 ferry\n",
        "7. owls\n9) 1984 ferry\n",
        "7,owls\n9,1984 ferry\n",
        ".I 007\n.W\nowls\n.I 009\n.W\n1984\nferry\n",
        "Query ID;Question\n7;owls\n9;1984 ferry\n",
        "<top><num>007</num><title>owls</title></top>\n"
        "<top><num>9</num><title>1984 ferry</title></top>",
    ],
)
def test_other_ways_to_write_ids(text):
    assert read(text) == {"7": "owls", "9": "1984 ferry"}


@pytest.mark.parametrize(
    "lines",
    [
        ["10:30 ferry", "9:15 train"],
        ["1,000 owls", "2,500 mice"],
        ["owls, mice", "note: ferry", "2020 vote"],
    ],
)
def test_lines_that_only_look_a_little_like_ids_are_whole_queries(lines):
    assert read("\n".join(lines)) == {str(at): line for at, line in enumerate(lines, 1)}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("7\towls\n8\tmice\nferry\n", "line 3"),
        ("7 owls\n8 mice\n", "may begin with ids"),
        ("7\towls\ten\n8\tmice\ten\n", "several columns"),
        ("ref,query\nA7,owls\nA8,mice\n", "data.id_column=ref"),
        ('{"ref": 7, "text": "owls"}\n{"ref": 9, "text": "mice"}\n', "data.id_column=ref"),
    ],
)
def test_a_file_that_seems_to_have_ids_is_never_numbered(text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_a_query_that_is_also_a_document_does_not_find_itself(cli, train):
    model = train("own_id", model="density", min_count=1, dim=32, output="run")
    assert riemb.evaluate(model, "retrieval")["own_id/test"]["ndcg@10"] == 1
    assert riemb.evaluate(model, "retrieval", skip_own_id=False)["own_id/test"]["mrr"] == 0.5
    Path("other.tsv").write_text(
        "p1\tCars should be banned from the town centre\n"
        "p2\tpupils remember lessons Homework helps\n"
    )
    out = cli("search", "checkpoint=run", "queries=other.tsv", "k=1")[1]
    assert [line.split()[2] for line in out.splitlines()] == ["c1", "p2"]


def test_that_holds_too_where_the_model_s_texts_are_gone(train):
    rows = list(map(json.loads, Path("own_id/corpus.jsonl").read_text().splitlines()))
    texts, ids = ([row[key] for row in rows] for key in ("text", "_id"))
    model = train(texts, ids=ids, model="density", min_count=1, dim=32)
    assert riemb.evaluate(model, "retrieval", path="own_id")["own_id/test"]["ndcg@10"] == 1


def test_the_quotes_that_a_spreadsheet_adds_are_no_part_of_a_query(tmp_path):
    (path := tmp_path / "queries.tsv").write_text('"1"\t"the ""red"" fox"\n"2"\t"old owl"\n')
    assert read_query_file(path) == {"1": 'the "red" fox', "2": "old owl"}

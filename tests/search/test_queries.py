"""A query's operators and filters."""

import csv
import datetime
import json
import re
from pathlib import Path

import pytest

import riemb
from riemb.search import storage

TEXTS = {
    "macro": "excel vba macro for the command line",
    "sums": "excel formulas and sums",
    "order": "excel line of command",
    "mail": "e-mail is not working at -5 degrees",
}
FIELDS = {
    "macro": {"label": "a;b", "kind": "News", "year": 2020.0, "paid": True, "price": "100"},
    "sums": {"label": "b", "kind": "blog", "year": "2021", "paid": "false", "price": 500.5},
    "order": {"day": "2024-06-01T09:30:00", "path": "ops/db/a.md", "meta": {"lang": "en"}},
    "mail": {"day": datetime.date(2024, 6, 2), "path": "ops/b.txt", "price": "20", "code": "007"},
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    small = {"dim": 8, "epochs": 1, "progress": False}
    index = riemb.index(None, TEXTS.values(), ids=list(TEXTS), fields=FIELDS.values(), **small)
    index.save(path := tmp_path_factory.mktemp("index"))
    return path


@pytest.fixture
def found(cli, folder):
    def search(*keys):
        status, out, log = cli("search", f"checkpoint={folder}", "format=json", *keys)
        assert status == 0, log
        return {hit["id"] for hit in json.loads(out)}

    return search


@pytest.mark.parametrize(
    ("text", "wanted"),
    [
        ("excel -vba", "sums order mail"),
        ("excel NOT vba", "sums order mail"),
        ("excel AND NOT VBA -sums", "order mail"),
        ('"command line"', "macro"),
        ("“command line” excel", "macro"),
        ('excel -"command line"', "sums order mail"),
        ('"line command"', ""),
        ('"excel" -macro "of command"', "order"),
    ],
)
def test_operators_exclude_documents_and_hold_them_to_a_phrase(found, text, wanted):
    assert found(f"text={text}") == set(wanted.split())


@pytest.mark.parametrize(
    "text",
    ["e-mail", "at -5", "why is it not working", "is it NOT working?", "NOT WORKING", "mail - at"],
)
def test_other_hyphens_and_nots_are_plain_text(folder, text):
    index = riemb.load(folder)
    assert index.search(text) == index.search(text, operators=False)
    assert index.passages(text)[0].id == "mail"


def test_a_file_of_queries_is_plain_text_unless_a_key_says_otherwise(cli, folder):
    Path("q.txt").write_text("excel -vba\n")
    command = "search", f"checkpoint={folder}", "queries=q.txt"
    assert cli(*command)[1].split()[2] == "macro"
    assert "macro" not in cli(*command, "operators=true")[1]
    assert "only excludes" in cli("search", f"checkpoint={folder}", "text=-vba")[2]


def test_a_phrase_is_found_below_many_better_hits_and_without_text_its_words_count(words):
    texts = ["dog cat"] * 50 + ["tin " * 40 + "cat dog"]
    assert [row for row, _ in riemb.index(words, texts).search('"cat dog"', 3)] == [50]
    bare = riemb.index(words, ["dog cat", "cat"], store_text=False)
    assert [row for row, _ in bare.search('"cat dog"')] == [0]


def test_operators_work_over_an_encoder_and_in_a_model_of_densities(encoder, train):
    texts = ["cat dog", "cat iron", "dog cat"]
    index, model = riemb.index(encoder, texts), train(texts, model="density", epochs=1)
    assert [row for row, _ in index.search('"cat dog"')] == [0]
    for searched in index, model:
        assert [row for row, _ in searched.search("cat -dog")] == [1]


@pytest.mark.parametrize(
    ("filters", "wanted"),
    [
        ("label=a", "macro"),
        ("label=b", "macro sums"),
        ("kind=news", "macro"),
        ("year=2020", "macro"),
        ("year=2021.0", "sums"),
        ("paid=True", "macro"),
        ("paid=FALSE", "sums"),
        ("price=100..500", "macro"),
        ("price=..100", "macro mail"),
        ("price=>100", "sums"),
        ("price>=100", "macro sums"),
        ("price=>20 price=<500", "macro"),
        ("price=<50,>200", "sums mail"),
        ("day=>2024-06-01", "mail"),
        ("day=<=2024-06-01", "order"),
        ("day=2024..2024", "order mail"),
        ("path=ops/*.txt", "mail"),
        ("path=ops/**/*.md", "order"),
        ("path=ops/", "order mail"),
        ("meta.lang=en", "order"),
        ("id=sums,mail", "sums mail"),
        ("id=m*", "macro mail"),
        ("code=007", "mail"),
    ],
)
def test_filters_match_as_people_mean_them(found, filters, wanted):
    assert found("text=excel mail", *(f"where.{one}" for one in filters.split())) == {
        *wanted.split()
    }


def test_a_value_that_no_document_has_is_told_with_some_that_exist(cli, folder):
    log = cli("search", f"checkpoint={folder}", "text=excel", "where.kind=blog,nwes")[2]
    assert re.findall("No document has (.*)", log) == [
        "kind=nwes; its values include 'blog', 'news'"
    ]


@pytest.mark.parametrize(
    "where",
    [
        {"price": {"$gt": 5}},
        {"price": {"gte": 5}},
        {"$or": [{"kind": "news"}]},
        {"price": lambda price: price > 5},
        {"price": slice(1, 5)},
        {"kind": "!=news"},
        {"kind": ">5"},
    ],
)
def test_an_operator_that_riemb_lacks_is_an_error(folder, where):
    with pytest.raises(ValueError, match=r"give a value|needs numbers"):
        riemb.load(folder).search("excel", where=where)


def test_a_query_of_too_many_words_is_refused_with_the_limit(folder):
    with pytest.raises(ValueError, match="at most 10,000 different words"):
        riemb.load(folder).search(" ".join(f"w{number}" for number in range(10_001)))


def test_a_long_document_is_decoded_once_for_all_its_hits(words, monkeypatch):
    index, decoded = riemb.index(words, ["The cat sleeps here. " * 1000]), []
    monkeypatch.setattr(storage, "decoded", lambda text: decoded.append(1) or text.decode())
    assert (len(index.passages("cat", 10)), len(decoded)) == (10, 1)


def test_unknown_words_are_logged_once_and_an_id_is_written_as_it_is(cli, words):
    riemb.index(words, ["cat"], ids=["007"]).save("index")
    assert cli("search", "checkpoint=index", "text=qqq")[2].count("The model lacks") == 1
    cli("search", "checkpoint=index", "text=cat", "output=hits.csv")
    assert next(csv.DictReader(Path("hits.csv").read_text().splitlines()))["id"] == "007"

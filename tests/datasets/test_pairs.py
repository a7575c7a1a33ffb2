"""Benchmark files as they are published. Each kind has a file in `fixtures/inputs`, and another."""

from pathlib import Path

import pytest

import riemb
from riemb.datasets.judgments import read_judgments
from riemb.datasets.pairs import read_sentence_pairs, read_word_pairs
from riemb.datasets.query_files import read_query_file

INPUTS = Path(__file__).parents[1] / "fixtures" / "inputs"


@pytest.fixture
def file(tmp_path):
    def write(content):
        (tmp_path / "mine").write_text(content, "utf-8")
        return tmp_path / "mine"

    return write


@pytest.mark.parametrize(
    ("name", "vectors", "task", "wanted"),
    [
        ("raters.csv", "tiny.vec", "word_similarity", {"spearman": 1, "covered": 4, "total": 4}),
        ("sim_pos.csv", "vectors.txt", "word_similarity", {"spearman": 1, "covered": 3}),
        ("colon_pairs.txt", "tiny.vec", "word_similarity", {"spearman": 1, "total": 3}),
        ("sick_like.txt", "tiny.vec", "sts", {"covered": 3, "total": 3}),
        ("sts_no_header.csv", "vectors.txt", "sts", {"covered": 5, "total": 5}),
        ("cased_questions.txt", "cased.vec", "analogy", {"accuracy": 1}),
    ],
)
def test_each_file_gives_its_right_result(name, vectors, task, wanted):
    options = {"encoder": "average"} if task == "sts" else {}
    (found,) = riemb.evaluate(
        riemb.load(INPUTS / vectors), task, path=INPUTS / name, **options
    ).values()
    assert {key: found[key] for key in wanted} == pytest.approx(wanted)


@pytest.mark.parametrize(
    "content",
    [
        "id;Word 1;Word 2;rating1;rating2;MEAN;mean sd\np1;cat;dog;1;2;7,5;3\np2;sun;tea;4;5;1;6\n",
        "pair_1\tcat\tN\tdog\tN\t7.5\t3\npair_2\tsun\tN\ttea\tV\t1\t4\n",
        "meaning,term1,term2,n,Similarity (0-10)\npets,cat,dog,20,7.5\nnone,sun,tea,20,1\n",
        "# WORD1:WORD2:GOLD\ncat:dog:7.5:n:n\nsun:tea:1:n:n\n",
        "a b freq SIM\ncat dog 3 7.5\nsun tea 4 1\n",
    ],
    ids=["raters", "ids and tags", "a word like mean", "colons", "sim"],
)
def test_word_pairs_among_ids_tags_and_raters(file, content):
    assert [p[:3] for p in read_word_pairs(file(content))] == [
        ("cat", "dog", 7.5),
        ("sun", "tea", 1),
    ]


def test_several_raters_and_no_mean_are_refused_until_one_is_named(file):
    path = file("w1,w2,score_ann,score_bo\ncat,dog,1,2\n")
    with pytest.raises(ValueError, match="'score_ann', 'score_bo'; choose with score_column"):
        read_word_pairs(path)
    assert [read_word_pairs(path, given)[0].score for given in ("score_ann", "4")] == [1, 2]


@pytest.mark.parametrize(
    "content",
    [
        'genre,Text A,Text B,gold\nnews,"a cat, asleep",a dog,4\nfiction,the sun,some tea,0\n',
        "4\ta cat, asleep\ta dog\n0\tthe sun\tsome tea\n",
        'x1;"a cat, asleep";a dog;4;yes\nx2;the sun;some tea;0;no\n',
    ],
)
def test_sentence_pairs(file, content):
    found = [pair[:3] for pair in read_sentence_pairs(file(content))]
    assert found == [("a cat, asleep", "a dog", 4), ("the sun", "some tea", 0)]


def test_another_spelling_of_a_given_word_is_no_answer_to_an_analogy(file):
    words = {
        "man": [1, 0, 0],
        "woman": [0, 1, 0],
        "king": [1, 0, 1],
        "WOMAN": [0, 1, 0.7],
        "Queen": [0, 1, 2],
    }
    model = riemb.Model.from_vectors(words, list(words.values()))
    assert (
        riemb.evaluate(model, "analogy", path=file("Man,Woman,King,queen\n"))["mine"]["accuracy"]
        == 1
    )


@pytest.mark.parametrize(
    "content",
    [
        "7\twhy, then\n9\thow\n",
        'Query,qid\n"why, then",7\nhow,9\n',
        '{"_id": 7, "text": "why, then"}\n{"_id": 9, "text": "how"}',
    ],
)
def test_queries(file, content):
    assert read_query_file(file(content)) == {"7": "why, then", "9": "how"}


@pytest.mark.parametrize(
    "content",
    [
        "7 0  a 2\n7\t0\tb 0\n",
        "Judged in May\n\ndoc_id;relevance;query_id\na;2;7\nb;0;7\n",
        "7,a,2.0\n7,b,0\n",
    ],
)
def test_judgments(file, content):
    assert read_judgments(file(content)) == {"7": {"a": 2, "b": 0}}

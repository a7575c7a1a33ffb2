"""With no option set, an index finds a word however it is typed."""

import pytest

import riemb
from riemb.text.tokenizer import Tokenizer

TEXTS = {
    "zh": "The night train to Zürich leaves from the main station of the city",
    "plain": "A resume is what you send when you are applying for the job",
    "accented": "A résumé is what you send when you are applying for the job",
    "c": "Vitamin C is found in oranges and in many other kinds of fruit",
    "cpp": "Templates in C++ are checked when the program is being compiled",
    "sharp": "Generics in C# are checked when the program is being compiled",
    "camera": "The Samsung camera EZ-XS88 comes with a strap and with a battery",
    "other": "The Samsung camera EZXS89 comes with a strap and with a battery",
    "mines": "They were digging for gold in the mines beside the river",
    "weather": "今天天气很好我们去公园散步",
}
TINY = {"dim": 8, "epochs": 1, "progress": False}


@pytest.fixture(scope="module")
def index():
    return riemb.index(None, list(TEXTS.values()), ids=list(TEXTS), **TINY)


@pytest.mark.parametrize(
    ("query", "first"),
    [
        ("zurich", "zh"),
        ("résumé", "accented"),
        ("C++", "cpp"),
        ("c#", "sharp"),
        ("C", "c"),
        ("ezxs88", "camera"),
        ("EZ-XS89", "other"),
        ("mine", "mines"),
        ("tempaltes templats", "cpp"),
        ("公园", "weather"),
        ("园", "weather"),
    ],
)
def test_the_right_document_is_first(index, query, first):
    assert index.passages(query, 1)[0].id == first


def test_the_stemmer_is_that_of_the_language_unless_it_is_turned_off():
    german = ["Die Kinder spielen mit ihren Freunden in den großen Gärten der Häuser"] * 6
    assert riemb.index(None, german, **TINY).tokenizer.stemmer == "german"
    assert riemb.index(None, german, stemmer="none", **TINY).tokenizer.stemmer is None


def test_a_decimal_number_and_a_hyphenated_word_are_no_codes():
    assert Tokenizer("terms")("3.14159 well-known A-100") == [
        *("3", "14159", "well", "known", "a", "100"),
        "a100",
    ]


def test_the_parts_of_a_score_add_up_to_it(index):
    query = "gold camera batery"
    totals = [sum(parts.values()) for parts in index.explain(query, 4)]
    assert totals == pytest.approx([score for _, score in index.search(query, 4)], abs=1e-3)


def test_the_command_shows_the_parts(index, cli):
    index.copy().save("index")
    status, out, _ = cli("search", "checkpoint=index", "text=gold", "k=1", "explain=true")
    assert status == 0
    assert all(part in out for part in ("exact", "density", "feedback"))

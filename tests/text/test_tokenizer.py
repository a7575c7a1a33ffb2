import random
import unicodedata

import pytest

from riemb.text import Tokenizer, Vocabulary


@pytest.mark.parametrize(
    ("text", "tokens"),
    [
        ("Don't stop_me: 3.14!", ["don", "t", "stop", "me", "3", "14"]),
        ("Cafe\u0301 CAFÉ", ["café", "café"]),
        ("हिन्दी भाषा।", ["हिन्दी", "भाषा"]),
        ("كَتَبَ، ที่นี่", ["كَتَبَ", "ที่นี่"]),
        ("co\u00adoperate ❤\ufe0f a\u00a0b", ["cooperate", "a", "b"]),
    ],
)
def test_words_are_runs_of_letters_digits_and_marks(text, tokens):
    assert Tokenizer()(text) == tokens


def test_tokenized_text_is_only_split():
    assert Tokenizer("whitespace", lowercase=False)("New_York 's  .\n") == ["New_York", "'s", "."]


def test_an_unknown_word_gets_near_spellings():
    vocabulary = Vocabulary(["apple", "zebra"], [5, 3])
    assert (vocabulary["zebra"], vocabulary.get("aple"), "aple" in vocabulary) == (1, None, False)
    with pytest.raises(KeyError, match="near spellings: apple"):
        vocabulary["aple"]
    with pytest.raises(KeyError, match="near spellings: film, flimsy"):
        Vocabulary(["flimsy", "slim", "limp", "limo", "limb", "film"], [1] * 6)["flim"]


def test_the_fast_path_for_ascii_agrees_with_unicodes_categories():
    draw = random.Random(0)
    for _ in range(300):
        text = "".join(
            chr(draw.choice([draw.randrange(128), draw.randrange(0xAE, 0x1000)])) for _ in range(30)
        )
        kept = (
            c if unicodedata.category(c)[0] in "LMN" else " "
            for c in unicodedata.normalize("NFC", text.lower())
        )
        assert Tokenizer(fold_spellings=False)(text) == "".join(kept).split()

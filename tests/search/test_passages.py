import random
from itertools import pairwise

import pytest

from riemb.search.passages import split_passages


def test_a_text_of_up_to_two_passages_size_stays_whole():
    assert split_passages("  " + "word " * 400) == [(2, 2001)]
    assert split_passages(" \n") == [(2, 2)]


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_paragraphs_go_before_sentences(ending):
    paragraphs = [f"{'It rains. ' * size}{ending}So it does." for size in (70, 120, 60, 110)]
    text = (2 * ending).join(paragraphs)
    assert [text[start:end] for start, end in split_passages(text)] == paragraphs


@pytest.mark.parametrize("sentence", ["The ferry\nleaves at nine. ", "船は九時に出ます。"])
def test_a_long_paragraph_is_split_after_sentences(sentence):
    text = sentence * 400
    parts = [text[start:end] for start, end in split_passages(text)]
    assert len(parts) > 2
    assert all(part.startswith(sentence[:2]) and part.endswith(sentence.strip()) for part in parts)


def test_passages_cover_any_text_and_have_a_bounded_size():
    draw = random.Random(0)
    for _ in range(50):
        parts = draw.sample(["x", "word", " ", ". ", "\n", "\n\n", " " * 900, "x" * 3000], 3)
        text = "".join(draw.choices(parts, k=draw.randrange(200)))
        spans = split_passages(text)
        assert "".join(text[a:b] for a, b in spans).replace(" ", "").replace("\n", "") == "".join(
            text.split()
        )
        assert all(0 <= b - a <= 2000 for a, b in spans)
        assert all(first[1] <= second[0] for first, second in pairwise(spans))

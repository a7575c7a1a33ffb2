"""Score how literally a text uses a word or phrase, from 0 to 1. Low means idiomatic or sarcastic.

  riemb literalness checkpoint=glove.txt phrase="gold mine" text="The archive is a gold mine."

It works best after `riemb postprocess`, and for comparing uses of one phrase.
"""

from dataclasses import dataclass

import riemb
from riemb.cli.arguments import parse
from riemb.cli.query import ContextQuery
from riemb.errors import InputError
from riemb.io.settings import setting


@dataclass
class Literalness(ContextQuery):
    phrase: str | None = setting(None, "the word or phrase")
    text: str | None = setting(None, "a sentence that uses it")


def run(arguments: list[str]) -> None:
    query = parse(Literalness, arguments, __doc__)
    if query.phrase is None or query.text is None:
        raise InputError('give both phrase="..." and text="..."')
    score = riemb.literalness(
        query.load(), query.phrase, query.text, stop_words=query.read_stop_words()
    )
    print(f"{score:.4f}")

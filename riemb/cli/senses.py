"""Show a word's senses in a senses or spectahedron model, and which one a sentence uses.

riemb senses checkpoint=runs/spectahedron word=apple
riemb senses checkpoint=runs/spectahedron word=bank text="we fished from the river bank"
"""

from dataclasses import dataclass

from riemb.cli.arguments import parse
from riemb.cli.printing import print_table
from riemb.cli.query import Query
from riemb.errors import InputError
from riemb.io.settings import between, setting


@dataclass
class Senses(Query):
    word: str | None = setting(None, "the word")
    text: str | None = setting(None, "a sentence that uses the word")
    k: int = setting(10, "how many neighbours to list for each sense", between(0))
    show_vectors: bool = setting(False, "print each sense's vector too")


def run(arguments: list[str]) -> None:
    query = parse(Senses, arguments, __doc__)
    if query.word is None:
        raise InputError("give a word, as in word=apple")
    model = query.load()
    senses = model.senses(query.word, query.k)
    chosen = None if query.text is None else model.sense_in(query.word, query.text)
    heads = [f"sense {number} ({sense.weight:.2f})" for number, sense in enumerate(senses, 1)]
    columns = [[f"{word} {score:.2f}" for word, score in sense.neighbors] for sense in senses]
    print_table([heads, *zip(*columns, strict=True)])
    if query.show_vectors:
        for number, sense in enumerate(senses, 1):
            print(f"vector {number}:", *(f"{value:.6f}" for value in sense.vector.tolist()))
    if chosen is not None:
        print(f"\nIn this text, {query.word!r} has sense {chosen + 1}.")

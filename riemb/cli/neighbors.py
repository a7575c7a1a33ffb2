"""List the words nearest to a word, or the documents nearest to a document.

  riemb neighbors checkpoint=runs/mine word=apple
  riemb neighbors checkpoint=runs/mine document=17 k=5

Documents are listed by id or row, with their score, their label and their first words.
"""

from dataclasses import dataclass, field

from riemb.cli import search
from riemb.cli.arguments import parse
from riemb.cli.hits import print_hits
from riemb.cli.printing import print_table
from riemb.cli.query import OwnTexts, Query
from riemb.errors import InputError
from riemb.io.settings import between, setting


@dataclass
class Neighbors(Query):
    word: str | None = setting(None, "the word to start from")
    node: str | None = setting(None, "the same, for a model of edges")
    document: str | None = setting(None, "a document's id or, in data without ids, its row")
    text: str | None = setting(None, "a query, as for riemb search")
    k: int = setting(10, "how many to list", between(1))
    data: OwnTexts = field(default_factory=OwnTexts)


def run(arguments: list[str]) -> None:
    query = parse(Neighbors, arguments, __doc__)
    query.word = query.node if query.word is None else query.word
    if [query.word, query.document, query.text].count(None) != 2:
        raise InputError('give either word=WORD, document=ID or text="..."')
    if query.text is not None:
        search.run(arguments)
        return
    model = query.load(query.data)
    if query.word is not None:
        print_table((word, f"{score:.4f}") for word, score in model.neighbors(query.word, query.k))
    else:
        from riemb.search.searchers import as_hits, with_first_words

        pairs = model.document_neighbors(query.document or "", query.k)
        print_hits(model, with_first_words(model, as_hits(model, pairs)))

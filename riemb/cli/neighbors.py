"""List the words nearest to a word, or the documents nearest to a document.

riemb neighbors checkpoint=runs/mine word=apple
riemb neighbors checkpoint=runs/mine document=17 k=5
"""

from dataclasses import dataclass

from riemb.cli.arguments import parse
from riemb.cli.query import Query, print_table
from riemb.settings import between, setting


@dataclass
class Neighbors(Query):
    word: str | None = setting(None, "the word to start from")
    document: str | None = setting(None, "a document's id or, in data without ids, its row")
    k: int = setting(10, "how many to list", between(1))


def run(arguments: list[str]) -> None:
    query = parse(Neighbors, arguments, __doc__)
    if (query.word is None) == (query.document is None):
        raise ValueError("give either word=WORD or document=ID")
    model = query.load()
    if query.word is not None:
        print_table((word, f"{score:.4f}") for word, score in model.neighbors(query.word, query.k))
    elif query.document is not None:
        ids, labels = model.document_ids, model.document_labels
        print_table(
            ((ids and ids[row]) or str(row), f"{score:.4f}", (labels and labels[row]) or "")
            for row, score in model.document_neighbors(query.document, query.k)
        )

"""List the words nearest to a word, or the documents nearest to a document or to a new text.

  riemb neighbors checkpoint=runs/mine word=apple
  riemb neighbors checkpoint=runs/mine document=17 k=5
  riemb neighbors checkpoint=runs/mine text="the launch of the shuttle"

Documents are listed by id or row, with their similarity and label.
"""

import logging
from dataclasses import dataclass

from riemb.cli.arguments import parse
from riemb.cli.hits import print_hits
from riemb.cli.printing import print_table
from riemb.cli.query import Query
from riemb.errors import InputError
from riemb.runs.settings import between, setting

logger = logging.getLogger(__name__)


@dataclass
class Neighbors(Query):
    word: str | None = setting(None, "the word to start from")
    document: str | None = setting(None, "a document's id or, in data without ids, its row")
    text: str | None = setting(None, "a new text")
    k: int = setting(10, "how many to list", between(1))


def run(arguments: list[str]) -> None:
    query = parse(Neighbors, arguments, __doc__)
    if [query.word, query.document, query.text].count(None) != 2:
        raise InputError('give either word=WORD, document=ID or text="..."')
    from riemb.text.labels import as_text

    model = query.load()
    if query.word is not None:
        print_table((word, f"{score:.4f}") for word, score in model.neighbors(query.word, query.k))
        return
    if query.document is not None:
        found = model.document_neighbors(query.document, query.k)
    else:
        found = model.search(query.text or "", query.k)
    if model._collection is not None:
        print_hits(model, found)
        return
    # Programs read these three columns, so what the first holds is said beside them.
    ids, labels = model.document_ids, model.document_labels
    logger.info("Documents are shown by %s", "id" if ids else "row, from 0")
    print_table(
        ((ids and ids[row]) or str(row), f"{score:.4f}", as_text(labels[row]) if labels else "")
        for row, score in found
    )

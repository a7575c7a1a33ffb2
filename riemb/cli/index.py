"""Turn documents into densities that can be searched, over trained or imported word vectors.

  riemb index checkpoint=glove.txt data.path=papers.jsonl rank=8 output=runs/papers
  riemb index checkpoint=runs/papers data.path=new.jsonl add=true output=runs/more

Nothing is trained. With add=true the index keeps its rows, and the new documents follow them.
"""

from dataclasses import dataclass, field

from riemb.cli.arguments import parse
from riemb.cli.query import TextInput, Writer
from riemb.config.inputs import find_source
from riemb.io.settings import between, setting


@dataclass
class Index(Writer):
    data: TextInput = field(default_factory=TextInput)
    rank: int | None = setting(None, "null: 8, or with add the index's own", between(1, 4096))
    whitening: float | None = setting(None, "from 0 to 1; evens out the words' directions; null: 0")
    add: bool = setting(False, "keep the documents that the checkpoint has indexed")
    threads: int | None = setting(None, "null: every CPU allowed", between(1, 4096))


def run(arguments: list[str]) -> None:
    query = parse(Index, arguments, __doc__)
    output = query.target("FOLDER")
    from riemb.search.index import index_documents
    from riemb.store.folder import claim

    with claim(output) as folder:
        folder.check_empty(query.overwrite)
        words = query.load()
        data = query.data.like(words)
        model = index_documents(
            words, find_source(data), data, query.rank, query.whitening, query.add, query.threads
        )
        folder.commit(model)
    print(f"{len(model.document_lengths):,} documents\nrun folder: {query.output}")

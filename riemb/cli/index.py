"""Make documents searchable, and keep the index up to date.

  riemb index data.path=notes output=runs/notes
  riemb index data.path=notes output=runs/notes sync=true
  riemb index checkpoint=glove.txt data.path=papers.jsonl output=runs/papers
  riemb index data.path=notes encoder=sentence-transformers/all-MiniLM-L6-v2 output=runs/notes

It trains word vectors on the documents, unless it is given a checkpoint or an encoder. sync, add,
update, remove and renew change the index in the output folder, or else a copy of the checkpoint.
If encoding is interrupted, repeat the command to resume.
"""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import riemb
from riemb.cli.arguments import parse
from riemb.cli.own_words import OwnWords
from riemb.config.inputs import find_source
from riemb.errors import InputError
from riemb.io.outputs import check_folder_name
from riemb.io.settings import between, setting
from riemb.text.fields import IndexOptions

if TYPE_CHECKING:
    from riemb.search.encoding import Work

_CHANGES = ("sync", "add", "update", "remove", "renew")


@dataclass
class Index(OwnWords):
    sync: bool = setting(False, "add, update and remove documents, to match the data")
    add: bool = setting(False, "add the data's documents")
    update: bool = setting(False, "replace the documents that have the data's ids")
    remove: str | None = setting(None, "the ids of documents to remove, separated by commas")
    renew: bool = setting(False, "rebuild the index, from the index's texts or the data")
    remove_missing: bool = setting(
        False, "with sync or renew: remove every document that the data lacks, however many"
    )
    store_text: bool | None = setting(
        None, "store the texts, or only their word counts; null: true"
    )
    rank: int | None = setting(
        None, "the rank of a passage's density; null: 8, or 32 for an encoder", between(1, 4096)
    )
    whitening: float | None = setting(
        None, "whitening of the words, from 0 to 1; null: 0.5, or 0 for a checkpoint's words"
    )
    query_prompt: str | None = setting(None, "put before each query; null: the encoder's own")
    passage_prompt: str | None = setting(None, "put before each passage; null: the encoder's own")

    @property
    def prompts(self) -> dict[str, str]:
        given = {"query_prompt": self.query_prompt, "passage_prompt": self.passage_prompt}
        return {key: value for key, value in given.items() if value is not None}


def run(arguments: list[str]) -> None:
    query = parse(Index, arguments, __doc__)
    check_folder_name(output := query.target("FOLDER"))
    if len(changes := [name for name in _CHANGES if getattr(query, name)]) > 1:
        raise InputError(f"give one of {' and '.join(changes)} at a time")
    from riemb.search.encoding import Work
    from riemb.store.folder import ENCODED, claim, holds_index

    work = Work(query.threads, progress=True, resume_file=output / ENCODED)
    with claim(output) as folder:
        origin = Path(query.checkpoint or output).expanduser()
        is_own = origin.exists() and origin.samefile(output)
        # A sync may repeat the command that made the index, with the checkpoint of its words.
        if holds_index(output) and changes and (is_own or (query.sync and not holds_index(origin))):
            index = _change(query, _opened(query, str(output)), work)
        else:
            folder.check_empty(query.overwrite)
            if changes and not (query.checkpoint or query.sync):
                raise InputError(f"{output} holds no index to {changes[0]}")
            is_change = changes and holds_index(origin)
            model = _opened(query, query.checkpoint) if is_change else query.given_model()
            if changes and isinstance(model, riemb.Index):
                index = _change(query, model.copy(), work)
            elif set(changes) - {"sync", "add"}:
                raise InputError(f"{query.checkpoint} is a model, and {changes[0]} needs an index")
            else:
                index = _built(query, model, work)
        index.save_in(folder, overwrite=True)
    with index.reading() as stored:
        print(f"{len(stored):,} documents, {stored.count:,} passages\nindex: {query.output}")


def _opened(query: Index, checkpoint: str | None) -> Any:
    """A renewal may bring another encoder."""
    encoder = None if query.renew else query.encoder
    return replace(query, checkpoint=checkpoint, encoder=encoder).open()


def _encoder(query: Index) -> "riemb.Encoder | None":
    from riemb.encoders.transformer import as_encoder

    if query.prompts and not query.encoder:
        raise InputError(f"{min(query.prompts)} needs the encoder that it is for")
    return as_encoder(query.encoder, query.device, **query.prompts) if query.encoder else None


def _built(query: Index, model: "riemb.Model | riemb.Index | None", work: "Work") -> "riemb.Index":
    from riemb.search.building import IndexSettings

    data = query.data.like(model)
    source = find_source(data, IndexOptions)
    keywords = query.keywords | ({"device": query.device} if model is None else {})
    settings = IndexSettings(
        query.rank, query.whitening, query.store_text, _encoder(query), keywords
    )
    return riemb.Index.build(model, source, data, settings, work, query.add)


def _change(query: Index, index: "riemb.Index", work: "Work") -> "riemb.Index":
    from riemb.search.building import IndexSettings

    index.work = work
    shape = {key: getattr(query, key) for key in ("rank", "whitening", "store_text")}
    if query.renew:
        data = query.data if query.data.path or query.data.name else None
        keywords: dict[str, Any] = shape | query.keywords | {"device": query.device}
        index.renew(data, remove_missing=query.remove_missing, encoder=_encoder(query), **keywords)
        return index
    index.check_unchanged(IndexSettings(**shape, training=query.keywords | query.prompts))
    if query.remove is not None:
        is_one_id = query.remove in (index.document_ids or ())
        index.remove([query.remove] if is_one_id else query.remove.split(","))
    elif query.sync:
        counts = index.sync(query.data, remove_missing=query.remove_missing)
        print("{:,} added, {:,} updated, {:,} removed".format(*counts))
    elif query.add:
        index.add(query.data.like(None))
    else:
        index.update(query.data.like(None))
    return index

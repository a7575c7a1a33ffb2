"""Fit new documents to a trained model, with its words frozen. An index gives their densities.

  riemb embed checkpoint=runs/mine data.path=new.txt output=new.safetensors

The file holds `documents`, (n, d, r2), and `document_lengths`; row i is document i. One with no
known word has length 0 and a point of zeros. Ids, labels and splits go to a JSON file beside it.
"""

import json
import logging
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

from riemb.cli.arguments import parse
from riemb.cli.query import Query, TextInput
from riemb.errors import InputError
from riemb.runs.settings import between, setting

logger = logging.getLogger(__name__)

_BLOCK_DOCUMENTS = 50_000


@dataclass
class Embed(Query):
    data: TextInput = field(default_factory=TextInput)
    output: str | None = setting(None, "the .safetensors file to write")
    overwrite: bool = setting(False, "replace files that are already there")
    epochs: int | None = setting(None, "null: as many as the model was trained for", between(1))
    threads: int | None = setting(None, "null: every CPU allowed", between(1, 4096))


def run(arguments: list[str]) -> None:
    query = parse(Embed, arguments, __doc__)
    if not query.output:
        raise InputError("name the file to write with output=FILE.safetensors")
    import torch

    from riemb.io.safe_files import check_free, written_aside
    from riemb.runs.tensor_files import write_tensors

    output = Path(query.output).expanduser()
    beside = output.with_name(output.name.removesuffix(".safetensors") + ".documents.json")
    for path in output, beside:
        check_free(path, query.overwrite)
    source, model = query.data.source(), query.load()
    documents = iter(source.read())
    points, lengths, notes = [], [], []
    while block := list(islice(documents, _BLOCK_DOCUMENTS)):
        texts = [document.text for document in block]
        points.append(model.embed(texts, epochs=query.epochs, threads=query.threads).cpu())
        lengths.append(torch.from_numpy(model.bags(texts).lengths))
        notes += [document[1:] for document in block]
    if not points:
        raise InputError(f"{source.origin} is empty")

    tensors = {"documents": torch.cat(points), "document_lengths": torch.cat(lengths)}
    if empty := int((tensors["document_lengths"] == 0).sum()):
        logger.warning("%d documents have no known word; their points are zeros", empty)
    with written_aside(output) as draft:
        write_tensors(tensors, draft)
    columns = {
        name: v
        for name, v in zip(("labels", "splits", "ids"), zip(*notes, strict=True), strict=True)
        if any(v)
    }
    if columns or beside.exists():
        with written_aside(beside) as draft:
            draft.write_text(json.dumps(columns, ensure_ascii=False) + "\n", "utf-8")
    print(f"{len(notes):,} documents: {output}")

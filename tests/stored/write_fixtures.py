"""Stores runs and pickles with the installed riemb, for `test_stored_data.py` to open.

`python write_fixtures.py FOLDER` wrote `tests/fixtures/release_2`, with commit d4099ac installed.
Those files are never written again; a later release gets a folder of its own.
"""

import contextlib
import json
import os
import pickle
import shutil
import sys
import tempfile
from pathlib import Path
from unittest import mock

import torch

import riemb

TEXTS = ["iron zinc gold tin iron zinc", "cat dog fox cow cat dog", "the tin cat the gold dog"] * 4
CORPUS = "id\tlabel\ttext\n" + "".join(f"d{i}\t{'abc'[i % 3]}\t{t}\n" for i, t in enumerate(TEXTS))
# Later releases read this file's ids, titles, labels and ligature otherwise.
TYPED = "".join(
    json.dumps({"_id": f"d{i}", "title": "ﬁlter", "label": ["a", "A", "NA"][i % 3], "text": text})
    + "\n"
    for i, text in enumerate(TEXTS)
)
TINY = {"dim": 6, "epochs": 6, "min_count": 1, "subsample": 0, "threads": 1, "device": "cpu"}
TINY |= {"engine": "torch", "progress": False}
FINISHED = {
    "density": {"model": "density", "r2": 2, "stemmer": "english"},
    "signed": {"model": "grassmann", "r2": 2, "sphere_epochs": 2},
    "senses": {"model": "senses", "split_count": 1},
    "subwords": {"model": "jose", "subwords": True, "buckets": 16},
    "stopped": {"model": "jose", "callbacks": [lambda _, record: record["epoch"] >= 2]},
}
INTERRUPTED = {
    "jose": ("corpus.tsv", {"model": "jose", "optimizer": "adam"}),
    "density": ("corpus.tsv", {"model": "density", "r2": 2}),
    "grassmann": ("corpus.tsv", {"model": "grassmann", "r2": 2}),
    "typed": ("typed.jsonl", {"model": "jose"}),
}


def write_corpora():
    Path("corpus.tsv").write_text(CORPUS)
    Path("typed.jsonl").write_text(TYPED)


def answers(model):
    """What a stored model says."""
    found = {
        "sums": {name: float(table.abs().sum()) for name, table in model.state_dict().items()},
        "neighbors": dict(model.neighbors("iron", 3)),
    }
    if model.documents is not None:
        found["documents"] = {str(row): s for row, s in model.document_neighbors("d0", 3)}
        found["search"] = {str(row): s for row, s in model.search("zinc gold", 99, "words")}
        found["embed"] = model.embed(["cat dog the"]).abs().flatten().tolist()
    return found


def features(network, estimator, encoder):
    return {
        "network": network(network[0].ids(["iron cat"])).flatten().tolist(),
        "estimator": estimator.transform(["iron cat"]).flatten().tolist(),
        "encoder": encoder(["iron cat"]).flatten().tolist(),
    }


def interrupt(data, **settings):
    from riemb.store.folder import RunFolder

    def checkpoint_and_stop(*arguments, real=RunFolder.checkpoint):
        real(*arguments)
        if arguments[1].tokens >= 200:
            raise KeyboardInterrupt

    with (
        mock.patch.object(RunFolder, "checkpoint", checkpoint_and_stop),
        contextlib.suppress(KeyboardInterrupt),
    ):
        riemb.train(data, checkpoint_seconds=1e-9, **settings)


def store():
    from riemb.estimators import DocumentEmbedder
    from riemb.nn import Embedding, InvariantFeatures

    models = {
        name: riemb.train("corpus.tsv", output=f"out/{name}", **TINY | settings)
        for name, settings in FINISHED.items()
    }
    models["index"] = riemb.index(models["density"], ["a gold fox"], add=True, ids=["new"])
    models["index"].save("out/index")
    ends = {}
    for name, (data, settings) in INTERRUPTED.items():
        interrupt(data, output=f"out/interrupted_{name}", **TINY | settings)
        ends[name] = riemb.train(data, **TINY | settings).words.points.flatten().tolist()
    signed = models["signed"]
    parts = (
        torch.nn.Sequential(Embedding(signed), InvariantFeatures(signed.geometry.words, 2)),
        DocumentEmbedder("density", dim=6, r2=2, epochs=6, min_count=1, threads=1).fit(TEXTS),
        riemb.SentenceEncoder(models["subwords"], "sif"),
    )
    found = {name: answers(model) for name, model in models.items()}
    record = {"models": found, "features": features(*parts), "uninterrupted": ends}
    Path("out/answers.json").write_text(json.dumps(record) + "\n")
    Path("out/models.pickle").write_bytes(pickle.dumps(models))
    Path("out/parts.pickle").write_bytes(pickle.dumps(parts))
    torch.save(models["density"].state_dict(), "out/state.pt")


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        write_corpora()
        store()
        # Runs name the folder of their data. A pickle needs the new name to be as long.
        real, neutral = scratch.encode(), b"/data".ljust(len(scratch), b"_")
        for path in filter(Path.is_file, Path("out").rglob("*")):
            path.write_bytes(path.read_bytes().replace(real, neutral))
        shutil.copytree("out", target)

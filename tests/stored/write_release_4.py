"""Stores what the release of format 4 stored, for `test_release_4.py` to open.

`python write_release_4.py FOLDER` wrote `tests/fixtures/release_4`, with commit ee59a34 installed
and `tests/support` on the path. With 889574b, `--format-5` wrote `release_5`. Those files are never
written again.
"""

import json
import os
import pickle
import runpy
import shutil
import sys
import tempfile
from pathlib import Path

from tiny_transformer import save_tiny_transformer

import riemb
from riemb.cli import main

earlier = runpy.run_path(str(Path(__file__).with_name("write_fixtures.py")))
TINY = earlier["TINY"] | {"epochs": 10}
TOPICS = {"metal": "zinc tin iron gold lead", "beast": "wolf fox dog cow cat"}
QUERIES = ["zinc gold", "the fox", "cow tin lead"]
RUNS = {
    "lines": {"model": "grassmann", "r2": 2},
    "subspaces": {"model": "grassmann", "r1": 2, "r2": 3},
    "covariances": {"model": "spectahedron", "r1": 2, "r2": 2, "with_documents": True},
    "covariances_of_rank_1": {"model": "spectahedron", "r1": 1, "r2": 2, "with_documents": True},
    "extra_epochs": {"model": "grassmann", "r1": 2, "r2": 2, "epochs": 4, "sphere_epochs": 6},
}
WORDS = ["model.dim=6", "train.epochs=6", "threads=1", "seed=3"]
ENCODER = ["encoder=encoder", "model.dim=8"]
COMMANDS = {
    "index": ["index", *WORDS, "rank=2", "whitening=0.25"],
    "index_without_text": ["index", *WORDS, "rank=2", "store_text=false"],
    "encoder_index": ["index", *ENCODER],
    "classifier": ["classify", *WORDS, "map=false"],
    "encoder_classifier": ["classify", *ENCODER, "map=false"],
    "clusters": ["cluster", *WORDS, "k=2", "map=false"],
    "encoder_clusters": ["cluster", *ENCODER, "k=2", "map=false"],
}


def write_table():
    rows = ["id,label,year,email,text"]
    for row in range(16):
        topic = list(TOPICS)[row % 2]
        words = TOPICS[topic].split()
        text = " ".join(["the", *(words[(row + step * step) % 5] for step in range(4 + row // 2))])
        rows.append(
            f"d{row},{topic if row < 12 else ''},{2020 + row % 3},u{row}@example.com,{text}"
        )
    Path("table.csv").write_text("\n".join(rows) + "\n")


def answers(stored):
    if isinstance(stored, riemb.Index):
        hits = stored.search_many(QUERIES, 16)
        return [[dict(found).get(row, 0) for row in range(16)] for found in hits]
    if isinstance(stored, riemb.Classifier):
        return stored.predict_proba(QUERIES).tolist()
    if isinstance(stored, riemb.Clusters):
        return [stored.predict(QUERIES).tolist(), stored.labels[:3].tolist()]
    return stored.embed(QUERIES).abs().flatten(1).tolist()


def store():
    save_tiny_transformer("encoder")
    shutil.copytree("encoder", "out/encoder")
    for name, command in COMMANDS.items():
        main([*command, "data.path=table.csv", "device=cpu", f"output=out/{name}"])
    for name, settings in RUNS.items():
        riemb.train("corpus.tsv", output=f"out/{name}", evaluate=False, **TINY | settings)
        earlier["interrupt"]("corpus.tsv", output=f"out/interrupted_{name}", **TINY | settings)
    stored = {name: riemb.load(f"out/{name}") for name in [*COMMANDS, *RUNS]}
    found = {name: answers(one) for name, one in stored.items()}
    Path("out/answers.json").write_text(json.dumps(found) + "\n")
    pickled = {name: stored[name] for name in ("index", "classifier", "encoder_clusters", "lines")}
    Path("out/stored.pickle").write_bytes(pickle.dumps(pickled))


if __name__ == "__main__":
    target = Path(sys.argv[1]).resolve()
    if "--format-5" in sys.argv:
        RUNS = {"lines": RUNS["lines"]}
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        earlier["write_corpora"]()
        write_table()
        store()
        shutil.copytree("out", target)

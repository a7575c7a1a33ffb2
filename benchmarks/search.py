"""nDCG@10 of densities beside BM25 and vectors, on three judged collections and three made ones.

A made collection needs no judge: a text's start is the query, and the rest of that text is the one
right answer. NFCorpus has no download, and is left out unless it is in $RIEMB_DATA.
"""

import argparse
import json
import os
import re
import statistics
import tempfile
from itertools import islice
from pathlib import Path

import riemb
from riemb.datasets.corpora import named_source

QUERIES = 800
# The corpus, the sentences that make the query, and the first sentence of the document.
MADE = {
    "Ohsumed, titles": ("ohsumed", slice(0, 1), 3),
    "Ohsumed, two sentences": ("ohsumed", slice(1, 3), 3),
    "Wikipedia, a sentence": ("wikipedia", slice(0, 1), 1),
}
DENSITY = {"model": "density"}
# A density of rank 8 and its vector take the room of 900 numbers.
SYSTEMS = {
    "`density`": DENSITY,
    "`density`, stemmed": DENSITY | {"stemmer": "english"},
    "`jose`": {"model": "jose", "beir": True},
    "`jose`, d = 900, every word": {"model": "jose", "beir": True, "dim": 900, "min_count": 1},
}


def write_made(name: str, folder: Path) -> Path:
    corpus, query, start = MADE[name]
    texts = (str(d.text).strip() for d in named_source(corpus).read() if d.split != "test")
    split = (re.split(r"(?<=[.?]) ", text) for text in texts)
    kept = list(islice((sentences for sentences in split if len(sentences) >= 6), 10_000))
    asked = range(0, len(kept), len(kept) // QUERIES)
    (folder / "qrels").mkdir(parents=True)
    for file, rows, part in (
        ("corpus", range(len(kept)), slice(start, None)),
        ("queries", asked, query),
    ):
        records = (json.dumps({"_id": str(row), "text": " ".join(kept[row][part])}) for row in rows)
        (folder / f"{file}.jsonl").write_text("\n".join(records))
    (folder / "qrels" / "test.tsv").write_text("".join(f"{row}\t{row}\t1\n" for row in asked))
    return folder


def scores(data: dict, systems: list[str], seeds: int) -> dict[str, dict[str, float]]:
    """By split and system, the mean over the seeds."""
    found: dict[str, dict[str, list[float]]] = {}

    def note(model: riemb.Model, system: str, **options: object) -> None:
        for key, measures in riemb.evaluate(model, "retrieval", **options).items():
            _, split, *baseline = key.split("/")
            name = {"bm25": "BM25", "bm25_stemmed": "BM25, stemmed"}.get("".join(baseline), system)
            found.setdefault(split, {}).setdefault(name, []).append(measures["ndcg@10"])

    for system in systems:
        for seed in range(1 if "900" in system else seeds):
            model = riemb.train(
                progress=False, evaluate=False, seed=seed, **data, **SYSTEMS[system]
            )
            note(model, system, baselines=system == "`density`" and seed == 0)
            if system.startswith("`density`"):
                note(model, f"{system}, `method=hybrid`", method="hybrid")
            elif system == "`jose`":
                note(model, f"{system}, `method=fit`", method="fit")
    return {s: {name: statistics.fmean(v) for name, v in own.items()} for s, own in found.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    seeds = parser.parse_args().seeds
    judged = {"SciFact": {"data": "scifact"}, "Cranfield": {"data": "cranfield"}}
    if (nfcorpus := Path(os.environ.get("RIEMB_DATA", ""), "retrieval", "nfcorpus")).is_dir():
        judged["NFCorpus"] = {"texts": nfcorpus}
    columns = {
        f"{name}, {split}": own
        for name, data in judged.items()
        for split, own in scores(data, list(SYSTEMS), seeds).items()
    }
    print_table(columns)
    with tempfile.TemporaryDirectory() as folder:
        made = {
            name: {"texts": write_made(name, Path(folder, str(at)))} for at, name in enumerate(MADE)
        }
        print_table({name: scores(data, ["`density`"], 1)["test"] for name, data in made.items()})


def print_table(columns: dict[str, dict[str, float]]) -> None:
    print(f"\n| nDCG@10 | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for system in next(iter(columns.values())):
        cells = (f"{column[system]:.3f}" for column in columns.values())
        print(f"| {system} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

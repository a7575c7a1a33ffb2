"""nDCG@10 of an index with default settings, beside BM25 with English stemming.

  python benchmarks/search.py [--seeds N]

"Exact words" is the index's score without the density and its feedback: BM25 over the same passages
and their documents. "Every passage" scores all of them from unquantized densities. The last line
indexes half of SciFact, and then adds the other half.
"""

import argparse
import random
import statistics
from unittest import mock

import numpy as np

import riemb
from riemb.datasets.downloads import find_data_file
from riemb.ranking import scores as ranking
from riemb.search import encoding, stored_passages
from riemb.text.documents import FileOptions, read_documents

TUNED = {"scifact": "train", "cranfield": "test", "nfcorpus": "dev", "cosqa": "dev"}
TUNED |= {"fairytaleqa": "dev", "qmsum": "dev"}
HELD_OUT = {"scifact": "test", "fairytaleqa": "train"}
SETTINGS = {"progress": False}


def corpus(name):
    return find_data_file(f"retrieval/{name}/corpus.jsonl")


def scores(index, name, split, **options):
    found = riemb.evaluate(index, "retrieval", path=corpus(name).parent, split=split, **options)
    return {key.partition(split)[2].strip("/"): own["ndcg@10"] for key, own in found.items()}


def without_shortcuts(index, name, split):
    """Bases in float32, and every passage a candidate. The vectors stay in eight bits."""

    def encode(factors):
        return [own.T[own.any(0)].tobytes() for own in factors]

    def decode(codes, dim):
        sizes = np.array([len(own) // (4 * dim) for own in codes])
        return np.frombuffer(b"".join(codes), np.float32).reshape(-1, dim), sizes

    with (
        mock.patch.object(encoding, "encode_bases", encode),
        mock.patch.object(stored_passages, "decode_bases", decode),
        mock.patch.object(ranking, "_FEW", np.inf),
    ):
        return scores(riemb.index(index, corpus(name), progress=False), name, split)[""]


def half_added(seed):
    documents = list(read_documents(corpus("scifact"), FileOptions()))
    random.Random(seed).shuffle(documents)
    first, second = (
        ([d.text for d in half], [d.id for d in half]) for half in (documents[::2], documents[1::2])
    )
    index = riemb.index(None, first[0], ids=first[1], seed=seed, **SETTINGS)
    index.add(*second)
    return {split: scores(index, "scifact", split, baselines=True) for split in ("train", "test")}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=3)
    seeds = range(parser.parse_args().seeds)
    print("| | BM25 | Exact words | Index | Lead | Seed 0 | Every passage |\n" + "|---" * 7 + "|")
    for name, tuned in TUNED.items():
        indexes = [riemb.index(None, corpus(name), seed=seed, **SETTINGS) for seed in seeds]
        for split in filter(None, (tuned, HELD_OUT.get(name))):
            first = scores(indexes[0], name, split, baselines=True)
            others = [scores(index, name, split)[""] for index in indexes[1:]]
            own, bm25 = statistics.fmean([first[""], *others]), first["bm25_stemmed"]
            row = [bm25, first["bm25_passages"], own, own - bm25, first[""]]
            row += [without_shortcuts(indexes[0], name, split)] if split == tuned else []
            print(f"| {name}, {split} | {' | '.join(f'{x:.4f}' for x in row)} |", flush=True)
    for split, found in half_added(0).items():
        print(f"Half of SciFact added, {split}: {found['']:.4f}; BM25 {found['bm25']:.4f}")


if __name__ == "__main__":
    main()

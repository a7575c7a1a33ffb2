"""geoopt's manifolds on the fused engine, beside the torch engine and gensim, measured in turn.

The settings are those of `speed.py`. `--quality` scores geoopt's sphere beside the built-in one.
"""

import argparse
import statistics
import tempfile
import time
from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from unittest import mock

import geoopt
from machine import describe_machine
from peers import train_gensim, write_shuffled

import riemb
from riemb.training.progress import Progress

CASES = {
    "geoopt.Lorentz()": {"manifold": geoopt.Lorentz()},
    "a sphere times a ball": {
        "manifold": geoopt.ProductManifold((geoopt.Sphere(), 50), (geoopt.PoincareBall(), 50))
    },
    "geoopt.Stiefel(), rank 3": {"manifold": geoopt.Stiefel(), "r1": 3, "r2": 3},
    "sphere": {},
}
QUIET = {"progress": False, "evaluate": False, "device": "cpu", "threads": 2}
_TORCH_CHUNKS = 3


class _EnoughError(Exception):
    pass


def _torch_epoch(path: Path, settings: dict) -> float:
    """An epoch's seconds, from the time of its first few chunks."""
    seen = []

    def add(progress: Progress, tokens: int, *_: object) -> None:
        seen.append((tokens / progress._epoch_tokens, time.perf_counter()))
        if len(seen) > _TORCH_CHUNKS:
            raise _EnoughError

    with mock.patch.object(Progress, "add", add), suppress(_EnoughError):
        riemb.train(path, engine="torch", epochs=1, **settings)
    return (seen[-1][1] - seen[0][1]) / sum(share for share, _ in seen[1:])


def speed(epochs: int, repeats: int) -> None:
    ours = QUIET | {"window": 5, "negatives": 2, "subsample": 1e-3}
    theirs = {"window": 5, "negative": 2, "sample": 1e-3, "workers": 2, "dbow_words": 1}
    seconds = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        write_shuffled("20news", path := Path(folder, "corpus.txt"))
        for turn in range(repeats):
            seconds["gensim"].append(train_gensim(path, True, epochs=epochs, **theirs)[1] / epochs)
            for name, case in CASES.items():
                model = riemb.train(path, engine="numba", epochs=epochs, **ours, **case)
                seconds[name].append(model.log[-1]["seconds"] / epochs)
                if turn == 0:
                    seconds[name, "torch"].append(_torch_epoch(path, ours | case))
    medians = {name: statistics.median(times) for name, times in seconds.items()}
    print(f"gensim's Doc2Vec takes {medians['gensim']:.2f} s an epoch.\n")
    print("| Manifold | Seconds an epoch | On torch | Times torch | Times gensim |")
    print("|---" * 5 + "|")
    for name in CASES:
        own, slow = medians[name], medians[name, "torch"]
        ratios = f"{slow / own:.1f} | {medians['gensim'] / own:.1f}"
        print(f"| {name} | {own:.2f} | {slow:.1f} | {ratios} |")


def quality() -> None:
    print("| Manifold | Macro-F1 on 20 Newsgroups | MEN on Wikipedia |\n|---|---|---|")
    cases = {
        "sphere": {},
        "geoopt.Sphere(), cosine": {"manifold": geoopt.Sphere(), "similarity": "cosine"},
        "lorentz": {"manifold": "lorentz"},
    }
    for name, case in cases.items():
        documents = riemb.train(data="20news", epochs=10, **QUIET, **case)
        (classes,) = riemb.evaluate(documents, "classification").values()
        words = riemb.train(data="wikipedia", model="jose_words", epochs=3, **QUIET, **case)
        (pairs,) = riemb.evaluate(words, "word_similarity", "men").values()
        print(f"| {name} | {classes['macro_f1']:.3f} | {pairs['spearman']:.3f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quality", action="store_true")
    parser.add_argument("--epochs", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print(describe_machine("numba", "geoopt", "gensim"), end="\n\n")
    if options.quality:
        quality()
    else:
        speed(options.epochs, options.repeats)

"""How long a user waits for a given macro-F1 on 20 Newsgroups, beside gensim's tuned DBOW.

riemb is timed as a whole command, with an empty token cache and kNN included; the kernel is
compiled beforehand, but for the last row. gensim is given its tokens ready and shuffled, and is
timed for its vocabulary and training alone. One piece of code scores both.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path

import torch
from machine import describe_machine, run_python
from peers import train_gensim, write_shuffled

from riemb.evaluation.classification import classify
from riemb.evaluation.spaces import PointSpace
from riemb.evaluation.splits import Split
from riemb.geometry import Cosine, Sphere

TUNED_DBOW = {"vector_size": 100, "epochs": 20, "negative": 5, "sample": 1e-4, "min_count": 5}


def run_gensim(threads: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        documents = write_shuffled("20news", path := Path(folder, "corpus.txt"))
        start = time.perf_counter()
        peer, _ = train_gensim(path, True, workers=threads, **TUNED_DBOW)
        seconds = time.perf_counter() - start
    points = torch.nn.functional.normalize(torch.from_numpy(peer.dv.vectors))[..., None]
    sides = ([at for at, d in enumerate(documents) if d.split == side] for side in Split._fields)
    space = PointSpace(Sphere(points.shape[1]), Cosine(), points)
    return seconds, classify(space, [d.label for d in documents], Split(*sides))["macro_f1"]


def run_riemb(threads: int, epochs: int, compiles: bool = False) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        caches = {"RIEMB_CACHE": folder} | ({"NUMBA_CACHE_DIR": folder} if compiles else {})
        keys = [f"train.threads={threads}", f"train.epochs={epochs}", f"output={folder}/run"]
        command = ["-m", "riemb", "train", "data=20news", "device=cpu", "task=classification"]
        seconds, _, _ = run_python([*command, *keys], os.environ | caches)
        scores = json.loads(Path(folder, "run", "metrics.json").read_bytes())
    return seconds, scores["classification"]["macro_f1"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--target", type=float, default=0.764)
    parser.add_argument("--epochs", nargs="+", type=int, default=[4, 6, 8, 10, 15, 30])
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()

    print(f"{describe_machine('numba', 'gensim')}; {options.threads} threads")
    print(f"riemb --help: {max(run_python(['-m', 'riemb', '--help'])[0] for _ in range(5)):.2f} s")
    print(f"\n| System | Seconds | Share of gensim's | Macro-F1 |\n{'|---' * 4}|")
    peer = run_gensim(options.threads)

    def report(name: str, seconds: float, score: float) -> None:
        print(f"| {name} | {seconds:.1f} | {seconds / peer[0]:.2f} | {score:.3f} |", flush=True)

    report("gensim DBOW, 20 epochs", *peer)
    run_riemb(options.threads, 1)
    for epochs in options.epochs:
        seconds, score = run_riemb(options.threads, epochs)
        report(f"jose, {epochs} epochs", seconds, score)
        if score >= options.target:
            break
    report("The same, compiling its kernel", *run_riemb(options.threads, epochs, compiles=True))


if __name__ == "__main__":
    main()

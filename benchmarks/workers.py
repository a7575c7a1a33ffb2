"""Workers beside lock-free threads: speed, quality, memory, and the cost of a merge.

  python benchmarks/workers.py speed | quality | memory | merges

Speed takes turns between whole default runs on 20 Newsgroups, and counts the training alone. Memory
is each process's peak above that of a tiny run, on two million documents of eight words.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from unittest import mock

import numpy as np
from machine import describe_machine

import riemb
from riemb.training.merging import Merger

QUIET = {"device": "cpu", "progress": False}
MEASURED = """
import resource, riemb.cli
riemb.cli.main()
print(f"\\npeak {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024}\\n", end="")
"""


def trained(model, workers, **settings):
    """Millions of tokens a second, and macro-F1 on 20 Newsgroups or MEN on Wikipedia."""
    has_documents = model in ("jose", "grassmann", "long_matrix", "pv_dm")
    data = "20news" if has_documents else "wikipedia"
    task = {"task": "classification"} if has_documents else {"evaluate": False}
    run = riemb.train(data=data, model=model, workers=workers or None, **task, **QUIET | settings)
    speed = run.log[-1]["tokens"] / run.log[-1]["seconds"] / 1e6
    if has_documents:
        return speed, run.metrics["classification"]["macro_f1"]
    return speed, riemb.evaluate(run, "word_similarity", "men")["men"]["spearman"]


def compare(models, counts, seeds):
    print(
        "| Model | Workers | M tokens/s | Share of lock-free | Score | By seed |\n"
        + "|---" * 6
        + "|"
    )
    for model in models:
        found = defaultdict(list)
        for seed in range(seeds):
            for workers in 0, *counts:
                found[workers].append(trained(model, workers, seed=seed))
        free = statistics.median(speed for speed, _ in found[0])
        for workers, own in found.items():
            speeds, scores = zip(*own, strict=True)
            speed, each = statistics.median(speeds), ", ".join(f"{s:.4f}" for s in scores)
            figures = f"{speed:.2f} | {speed / free:.2f} | {statistics.fmean(scores):.4f} | {each}"
            print(f"| {model} | {workers or 'none'} | {figures} |", flush=True)


def random_texts(path, documents, length, words):
    rows = np.random.default_rng(0).integers(0, words, (documents, length))
    np.savetxt(path, rows, "w%d")


def peaks(folder, name, processes):
    """In GB, for each process."""
    (script := folder / "measured.py").write_text(MEASURED)
    launcher = ["-m", "torch.distributed.run", "--standalone", f"--nproc-per-node={processes}"]
    keys = (
        f"data.path={name}.txt train.epochs=1 train.threads=1 device=cpu output=run overwrite=true"
    )
    command = [sys.executable, *launcher * (processes > 1), script, "train", *keys.split()]
    lines = subprocess.check_output(command, cwd=folder, text=True).splitlines()
    return np.array([int(line.split()[1]) for line in lines if line.startswith("peak")]) / 1e9


def memory():
    with tempfile.TemporaryDirectory() as name:
        random_texts((folder := Path(name)) / "tiny.txt", 100, 8, 20)
        random_texts(folder / "large.txt", 2_000_000, 8, 30_000)
        for name in "tiny", "large":  # fills the caches of kernels and tokens
            peaks(folder, name, 1)
        needs = {n: peaks(folder, "large", n) - peaks(folder, "tiny", n).min() for n in (1, 4)}
    print(f"One process: {needs[1][0]:.3f} GB. Each of four: {needs[4].round(3).tolist()} GB")
    print(f"The largest share: {needs[4].max() / needs[1][0]:.2f}")


def merge_costs(**settings):
    """The median milliseconds of a merge on one thread, and the megabytes of a worker's moves."""
    seconds, sizes = [0.0], []

    def moves(self, at, real=Merger.moves):
        start, found = time.perf_counter(), real(self, at)
        seconds[-1] += time.perf_counter() - start
        sizes.append(sum(part.nbytes for own in found for rows in own for part in rows))
        return found

    def merge(self, *arguments, real=Merger.merge):
        start = time.perf_counter()
        real(self, *arguments)
        seconds[-1] += time.perf_counter() - start
        seconds.append(0.0)

    with mock.patch.multiple(Merger, moves=moves, merge=merge):
        run = riemb.train(workers=2, threads=1, evaluate=False, **QUIET | settings)
    figures = 1000 * statistics.median(seconds[:-1]), statistics.median(sizes) / 1e6
    return f"{len(run.vocabulary):,} words, {figures[0]:.1f} ms, {figures[1]:.1f} MB"


def merges():
    """Words of a warm start that the texts lack make the vocabulary grow, and are never touched."""
    with tempfile.TemporaryDirectory() as name:
        random_texts(texts := Path(name, "texts.txt"), 4000, 500, 30_000)
        for words in 100_000, 1_000_000:
            listed = [
                [f"w{at}" for at in range(start, start + 100)] for start in range(0, words, 100)
            ]
            first = {"min_count": 1, "epochs": 1, "output": f"{name}/{words}"}
            riemb.train(listed, model="jose_words", **first, **QUIET)
            settings = {"warm_start": first["output"], "merge_tokens": 250_000, "epochs": 5}
            print(
                "The same touched rows:", merge_costs(texts=texts, model="jose_words", **settings)
            )
    for tokens in 1 << 18, 1 << 20, 1 << 22:
        costs = merge_costs(data="wikipedia", model="jose_words", merge_tokens=tokens, epochs=1)
        print(f"Wikipedia, every {tokens:,} tokens: {costs}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["speed", "quality", "memory", "merges"])
    parser.add_argument("--models", nargs="+")
    parser.add_argument("--seeds", type=int)
    options = parser.parse_args()
    print(f"{describe_machine('numba')}\n")
    if options.what == "speed":
        compare(options.models or ["jose"], [2], options.seeds or 3)
    elif options.what == "quality":
        compare(options.models or ["jose", "jose_words"], [8, 32], options.seeds or 1)
    else:
        {"memory": memory, "merges": merges}[options.what]()


if __name__ == "__main__":
    main()

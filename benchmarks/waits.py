"""What a user waits for besides training: the start, `embed`, and scores that nobody asked for."""

import random
import statistics
import tempfile
import time
from pathlib import Path

from machine import describe_machine, run_python

import riemb
from riemb.config.settings import TaskSettings
from riemb.datasets.corpora import named_source
from riemb.evaluation.scoring import store_scores

# Both programs end at once, without Python's clean-up.
IMPORT = "import os, torch; os._exit(0)"
COMMAND = "import os, sys, riemb.cli; riemb.cli.main(sys.argv[1:]); os._exit(0)"


def start(folder: Path) -> None:
    (folder / "tiny.txt").write_text("a b c d e f g h i j k\n" * 50)
    train = f"train data.path={folder}/tiny.txt train.epochs=1 output={folder}/run overwrite=true"
    programs = {
        "import torch": [IMPORT],
        "A tiny `riemb train`, to its end": [COMMAND, *train.split()],
        "`riemb neighbors`": [COMMAND, "neighbors", f"checkpoint={folder}/run", "word=a"],
    }
    turns = [[run_python(["-c", *p])[0] for p in programs.values()] for _ in range(10)][1:]
    for at, name in enumerate(programs):
        seconds = statistics.median(turn[at] for turn in turns)
        ratio = statistics.median(turn[at] / turn[0] for turn in turns)
        print(f"| {name} | {seconds:.2f} s, {ratio:.2f} times the import |", flush=True)


def embed() -> None:
    for size in 1000, 500_000:
        words = [f"w{number}" for number in range(size)]
        texts = [words[at : at + 500] for at in range(0, size, 500)]
        for name in "jose", "grassmann":
            model = riemb.train(texts, model=name, min_count=1, epochs=1, progress=False)
            seconds = []
            for _ in range(100):
                text, begun = " ".join(random.sample(words[:1000], 12)), time.perf_counter()
                model.embed([text], epochs=10)
                seconds.append(time.perf_counter() - begun)
            wait = statistics.median(seconds) * 1000
            print(f"| `embed` of 12 words, `{name}`, {size:,} words | {wait:.1f} ms |", flush=True)


def unasked() -> None:
    """On the lines of 20 Newsgroups, cut to a few words each."""
    documents = [(str(d.text).split(), d.label) for d in named_source("20news").read()]
    cuts = [(w[at : at + 15], label) for w, label in documents for at in range(0, len(w), 15)]
    for count in 20_000, 190_000:
        texts, labels = zip(*random.Random(0).sample(cuts, count), strict=True)
        model = riemb.train(texts, labels=labels, model="grassmann", evaluate=False, progress=False)
        begun, training = time.perf_counter(), model.log[-1]["seconds"]
        store_scores(model, None, TaskSettings())
        wait = f"{time.perf_counter() - begun:.1f} s, after {training:.1f} s of training"
        print(f"| Unasked scores of {count:,} short texts, `grassmann` | {wait} |", flush=True)


def main() -> None:
    print(f"{describe_machine('numba')}\n\n| Work | Wait |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        start(Path(folder))
    embed()
    unasked()


if __name__ == "__main__":
    main()

"""Training speed beside gensim, measured in turn.

Both sides use d = 100, window 5, 2 negatives, subsampling 1e-3 and minimum count 5. Both are
timed from the first step to the last, and credited with the same tokens: those of the
vocabulary, before subsampling. `floor.py` gives the last three columns.
"""

import argparse
import statistics
import tempfile
from collections import defaultdict
from pathlib import Path

from floor import peak_rates, work_per_token
from machine import describe_machine
from peers import train_gensim, write_shuffled

import riemb

DOC2VEC, SKIP_GRAM = "gensim Doc2Vec", "gensim skip-gram"
CASES = {
    "jose": (DOC2VEC, {"model": "jose"}),
    "jose-adam": (DOC2VEC, {"model": "jose", "optimizer": "adam"}),
    "long_matrix-1-4": (DOC2VEC, {"model": "long_matrix", "r1": 1, "r2": 4}),
    "long_matrix-4-4": (DOC2VEC, {"model": "long_matrix", "r1": 4, "r2": 4}),
    "grassmann-1-3": (DOC2VEC, {"model": "grassmann", "r1": 1, "r2": 3, "sphere_epochs": 0}),
    "grassmann-3-3": (DOC2VEC, {"model": "grassmann", "r1": 3, "r2": 3, "sphere_epochs": 0}),
    "bures-3": (SKIP_GRAM, {"model": "spectahedron", "r1": 3, "sphere_epochs": 0}),
    "spd-14": (SKIP_GRAM, {"model": "lie", "manifold": "spd"}),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--data", default="20news")
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    shared = {"window": 5, "min_count": 5, "epochs": options.epochs}
    ours = shared | {"negatives": 2, "subsample": 1e-3, "threads": options.threads, "device": "cpu"}
    theirs = shared | {
        "negative": 2,
        "sample": 1e-3,
        "workers": options.threads,
        "vector_size": 100,
    }
    seconds, work = defaultdict(list), {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "corpus.txt")
        write_shuffled(options.data, path)
        for _ in range(options.repeats):
            for peer in sorted({CASES[name][0] for name in options.cases}):
                words_too = {"dbow_words": 1} if peer == DOC2VEC else {}
                seconds[peer].append(train_gensim(path, peer == DOC2VEC, **theirs, **words_too)[1])
            for name in options.cases:
                model = riemb.train(path, progress=False, evaluate=False, **ours, **CASES[name][1])
                seconds[name].append(model.log[-1]["seconds"])
                work[name] = work_per_token(model)

    tokens, rates = model.log[-1]["tokens"], peak_rates(options.threads)
    print(f"{describe_machine('numba', 'gensim')}; {options.threads} threads, {tokens:,} tokens")
    print(
        f"Peaks: {rates.multiply_adds / 1e9:.0f}G multiply-adds/s, {rates.bytes / 1e9:.0f} GB/s\n"
    )
    print(
        "| System | Seconds: median (range) | M tokens/s | Times its peer "
        f"| Multiply-adds a token | Bytes a token | Floor, seconds |\n{'|---' * 7}|"
    )
    for name, times in seconds.items():
        median = statistics.median(times)
        spread = f"{median:.1f} ({min(times):.1f} to {max(times):.1f})"
        cells = [name, spread, f"{tokens / median / 1e6:.2f}", "", "", "", ""]
        if name in CASES:
            cells[3:] = [
                f"{statistics.median(seconds[CASES[name][0]]) / median:.1f}",
                *(f"{amount:,.0f}" for amount in work[name]),
                f"{tokens * work[name].least_seconds(rates):.1f}",
            ]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()

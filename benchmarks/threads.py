"""Training speed on 20 Newsgroups by the number of threads, which take turns."""

import argparse
import statistics
from collections import defaultdict

from machine import describe_machine

import riemb

TIMED = {"data": "20news", "device": "cpu", "evaluate": False, "progress": False}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["jose", "long_matrix", "grassmann"])
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()

    print(f"{describe_machine('numba')}\n")
    print(f"| Model | Threads | M tokens/s: median (range) | Times the first |\n{'|---' * 4}|")
    for name in options.models:
        speeds = defaultdict(list)
        for threads in options.threads * options.repeats:
            last = riemb.train(model=name, threads=threads, epochs=options.epochs, **TIMED).log[-1]
            speeds[threads].append(last["tokens"] / last["seconds"] / 1e6)
        first = statistics.median(speeds[options.threads[0]])
        for threads, found in speeds.items():
            median = statistics.median(found)
            spread = f"{median:.2f} ({min(found):.2f} to {max(found):.2f})"
            print(f"| {name} | {threads} | {spread} | {median / first:.2f} |", flush=True)


if __name__ == "__main__":
    main()

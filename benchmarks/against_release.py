"""Speed, compile time and quality beside another copy of riemb, such as an earlier release.

    git worktree add ../released ba34ddf
    python benchmarks/against_release.py ../released

Each model trains on 20 Newsgroups with its defaults on two threads, in a process of its own, and
the two copies take turns. Each side's first run starts with an empty kernel cache; compiling is
what that run takes beyond the next one, outside of training.
"""

import argparse
import json
import os
import shutil
import statistics
import tempfile
from pathlib import Path

from machine import describe_machine, run_python

RELEASED = ["jose", "jose_words", "grassmann", "long_matrix", "spectahedron", "lie", "doc2vec"]
CASES = {name: {"model": name} for name in RELEASED}
CASES["grassmann-3-3"] = {"model": "grassmann", "r1": 3, "r2": 3}
PROGRAM = """
import json, sys, riemb
settings = {"data": "20news", "threads": 2, "device": "cpu"} | json.loads(sys.argv[1])
model = riemb.train(progress=False, **settings)
score = model.metrics.get("classification", {}).get("macro_f1")
print(json.dumps([model.log[-1]["seconds"], score]))
"""


def install(clone: Path, folder: Path) -> dict[str, str]:
    """The variables under which Python imports this clone's riemb."""
    litter = shutil.ignore_patterns("__pycache__")
    shutil.copytree(clone / "riemb", folder / "riemb", ignore=litter)
    shutil.copytree(clone / "configs", folder / "riemb" / "configs", ignore=litter)
    return os.environ | {"PYTHONPATH": str(folder), "NUMBA_CACHE_DIR": str(folder / "kernels")}


def train(variables: dict[str, str], **settings: object) -> tuple[float, float, float | None]:
    """The seconds of training, all other seconds, and macro-F1."""
    whole, _, output = run_python(["-P", "-c", PROGRAM, json.dumps(settings)], variables)
    seconds, score = json.loads(output)
    return seconds, whole - seconds, score


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("other", type=Path)
    parser.add_argument("--models", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--epochs", type=int, default=3, help="of a timed run")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seeds", type=int, default=0, help="of ten epochs with documents")
    options = parser.parse_args()
    if options.repeats < 2:
        parser.error("--repeats must be 2 or more, since compiling is timed against a second run")

    print(describe_machine("numba"), end="\n\n")
    print(f"| `model=` | Speed, here / there | Compiling, s | Macro-F1 |\n{'|---' * 4}|")
    with tempfile.TemporaryDirectory() as folder:
        clones = options.other, Path(__file__).parents[1]
        sides = [install(clone, Path(folder, str(at))) for at, clone in enumerate(clones)]
        for side in sides:
            train(side, epochs=1, dim=4, evaluate=False)  # fills the token cache
        for model in options.models:
            timed = CASES[model] | {"epochs": options.epochs, "evaluate": False}
            turns = [[train(side, **timed) for side in sides] for _ in range(options.repeats)]
            ratio = statistics.median(there[0] / here[0] for there, here in turns)
            compiling = (first[1] - second[1] for first, second in zip(*turns[:2], strict=True))
            whole = CASES[model] | {"with_documents": True, "task": "classification", "epochs": 10}
            scores = [
                statistics.fmean(
                    train(side, **whole, seed=seed)[2] for seed in range(options.seeds)
                )
                for side in sides
                if options.seeds
            ]
            cells = ", ".join(f"{s:.1f}" for s in compiling), ", ".join(f"{s:.3f}" for s in scores)
            print(f"| `{model}` | {ratio:.2f} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

"""Speed, compile time and quality beside another copy of riemb, such as the last release.

    git worktree add ../released main
    python benchmarks/against_release.py ../released --seeds 3

Each model trains on 20 Newsgroups with the settings of `speed.py`, on two threads and in a process
of its own, and the two copies take turns. Each side's first run starts with an empty kernel cache;
compiling is what that run takes beyond the next one, outside of training. Quality is that of the
model's own defaults. Matrices are never pretrained on the sphere.
"""

import argparse
import json
import os
import shutil
import statistics
import tempfile
from pathlib import Path

from machine import describe_machine, run_python

import riemb

CASES = {name: {"model": name} for name in ("jose", "long_matrix", "lie", "doc2vec")}
CASES["grassmann-3-3"] = {"model": "grassmann", "r1": 3, "r2": 3, "sphere_epochs": 0}
CASES["bures-3"] = {"model": "spectahedron", "r1": 3, "r2": 3, "sphere_epochs": 0}
TIMED = {"window": 5, "negatives": 2, "subsample": 1e-3}
QUALITY = {
    "20news": {"with_documents": True, "epochs": 10},
    "wikipedia": {"with_documents": False, "epochs": 2},
}
PROGRAM = """
import json, sys, riemb
settings = {"data": "20news", "threads": 2, "device": "cpu"} | json.loads(sys.argv[1])
print(riemb.train(progress=False, evaluate=False, **settings).log[-1]["seconds"])
"""


def install(clone: Path, folder: Path) -> dict[str, str]:
    """The variables under which Python imports this clone's riemb."""
    litter = shutil.ignore_patterns("__pycache__")
    shutil.copytree(clone / "riemb", folder / "riemb", ignore=litter)
    shutil.copytree(clone / "configs", folder / "riemb" / "configs", ignore=litter)
    return os.environ | {"PYTHONPATH": str(folder), "NUMBA_CACHE_DIR": str(folder / "kernels")}


def train(variables: dict[str, str], **settings: object) -> tuple[float, float]:
    """The seconds of training, and all other seconds."""
    whole, _, output = run_python(["-P", "-c", PROGRAM, json.dumps(settings)], variables)
    return float(output), whole - float(output)


def score(variables: dict[str, str], data: str, **settings: object) -> float:
    """This copy scores the models of both."""
    with tempfile.TemporaryDirectory() as output:
        train(variables, data=data, output=output, **QUALITY[data], **settings)
        model = riemb.load(output)
        if data == "wikipedia":
            return riemb.evaluate(model, "word_similarity", "men")["men"]["spearman"]
        return riemb.evaluate(model, "classification")[data]["macro_f1"]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("other", type=Path)
    parser.add_argument("--models", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--epochs", type=int, default=3, help="of a timed run")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--seeds", type=int, default=0, help="for the two scores")
    options = parser.parse_args()
    if options.repeats < 2:
        parser.error("--repeats must be 2 or more, since compiling is timed against a second run")

    print(describe_machine("numba"), end="\n\n")
    print("Each pair of figures is the other copy's, and then this one's.")
    print(f"| Case | Times as fast here | Compiling, s | Macro-F1 | MEN |\n{'|---' * 5}|")
    with tempfile.TemporaryDirectory() as folder:
        clones = options.other, Path(__file__).parents[1]
        sides = [install(clone, Path(folder, str(at))) for at, clone in enumerate(clones)]
        for side in sides:
            train(side, epochs=1, dim=4)  # fills the token cache
        for name in options.models:
            timed = CASES[name] | TIMED | {"epochs": options.epochs}
            turns = [[train(side, **timed) for side in sides] for _ in range(options.repeats)]
            ratio = statistics.median(there[0] / here[0] for there, here in turns)
            compiling = (first[1] - second[1] for first, second in zip(*turns[:2], strict=True))
            cells = [name, f"{ratio:.2f}", ", ".join(f"{seconds:.1f}" for seconds in compiling)]
            for data in QUALITY if options.seeds else ():
                means = []
                for side in sides:
                    seeds = range(options.seeds)
                    scores = [score(side, data, **CASES[name], seed=seed) for seed in seeds]
                    means.append(f"{statistics.fmean(scores):.4f}")
                cells.append(", ".join(means))
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()

"""The wait for a whole default run of a matrix model, with and without pretraining on the sphere.

The two take turns on two threads, with warm caches. A wait is a whole process: start-up, training,
saving and the default scores. `spectahedron` trains on the Wikipedia extract with the pseudowords
of `senses.py`, so that one run gives both MEN and the senses' V-measure.
"""

import argparse
import json
import statistics
import tempfile
from pathlib import Path

from machine import describe_machine, run_python
from senses import write_pseudowords

import riemb

STARTS = {"pretrained": {}, "random start": {"sphere_epochs": 0}}
PROGRAM = "import json, sys, riemb; riemb.train(progress=False, **json.loads(sys.argv[1]))"


def train(output: Path, **settings: object) -> float:
    settings |= {"threads": 2, "device": "cpu", "output": str(output), "overwrite": True}
    return run_python(["-c", PROGRAM, json.dumps(settings)])[0]


def scores(model: riemb.Model, uses: Path) -> dict[str, float]:
    stored = model.metrics
    if model.documents is not None:
        return {"F1": stored["classification"]["macro_f1"], "NMI": stored["clustering"]["nmi"]}
    (senses,) = riemb.evaluate(model, "sense_induction", path=uses).values()
    men = riemb.evaluate(model, "word_similarity", "men")["men"]
    return {"MEN": men["spearman"], "V-measure": senses["v_measure"]}


def show(name: str, figures: dict[str, float]) -> None:
    print(name, *(f"{key} {value:.4g}" for key, value in figures.items()), sep=", ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--models", nargs="+", default=["grassmann", "spectahedron"])
    parser.add_argument("--seeds", type=int, default=3)
    options = parser.parse_args()
    print(describe_machine("numba"), end="\n\n")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        corpus, uses = write_pseudowords(folder)
        cases = {
            "grassmann": {"data": "20news", "r1": 3, "r2": 3},
            "spectahedron": {"texts": str(corpus), "task": "word_similarity"},
        }
        for model in options.models:
            case, run = cases[model] | {"model": model}, folder / model
            train(run, **case, epochs=2, subsample=1e-8, evaluate=False)  # fills the caches
            runs = {side: [] for side in STARTS}
            for seed in range(options.seeds):
                for side, start in STARTS.items():
                    seconds = train(run, **case, **start, seed=seed)
                    trained = riemb.load(run)
                    times = {"seconds": seconds, "training": trained.log[-1]["seconds"]}
                    runs[side].append(times | scores(trained, uses))
                    show(f"{model} {side}, seed {seed}", runs[side][-1])
            for side, own in runs.items():
                means = {key: statistics.fmean(run[key] for run in own) for key in own[0]}
                show(f"{model} {side}, mean", means)


if __name__ == "__main__":
    main()

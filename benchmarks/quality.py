"""Scores, wall time and peak memory of whole `riemb train` commands with default settings."""

import argparse
import random
import tempfile
from pathlib import Path

from machine import describe_machine, run_python

import riemb
from riemb.datasets.downloads import find_data_file
from riemb.io.lines import read_lines

DATA = ["20news", "20news-shuffled", "movie_reviews", "sts_benchmark", "docstrings"]


def choose_data(name: str, folder: Path) -> str:
    if name != "20news-shuffled":
        return f"data={name}"
    header, *rows = read_lines(find_data_file("20news.tsv"))
    random.Random(0).shuffle(rows)
    (folder / "shuffled.tsv").write_text(header + "".join(rows), "utf-8")
    return f"data.path={folder / 'shuffled.tsv'}"


def score(name: str, model: riemb.Model) -> str:
    if name == "sts_benchmark":
        return "Pearson dev / test {dev:.3f} / {test:.3f}".format(**model.metrics["sts"])
    if name == "movie_reviews":
        scores = riemb.evaluate(model, "classification", repeats=10)[name]
        return f"macro-F1, mean of ten splits {scores['macro_f1']:.3f}"
    scores = model.metrics["classification"] | model.metrics.get("clustering", {})
    return ", ".join(f"{key} {scores[key]:.4f}" for key in ("macro_f1", "nmi") if key in scores)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", choices=DATA, default=DATA)
    parser.add_argument("--models", nargs="+", default=["jose", "long_matrix", "grassmann"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE")
    parser.add_argument("--keep", type=Path, help="a folder to keep the runs in, for riemb report")
    options = parser.parse_args()

    print(describe_machine("numba"), end="\n\n")
    print(f"| Data | Model | Seed | Score | Seconds | GB |\n{'|---' * 6}|")
    with tempfile.TemporaryDirectory() as folder:
        for name in options.data:
            data = choose_data(name, Path(folder))
            for model in options.models:
                for seed in options.seeds:
                    run = Path(options.keep or folder, name, f"model={model},seed={seed}")
                    keys = [data, f"model={model}", f"seed={seed}", f"output={run}", *options.set]
                    seconds, memory, _ = run_python(
                        ["-m", "riemb", "train", "overwrite=true", *keys]
                    )
                    result = score(name, riemb.load(run))
                    row = f"| {name} | {model} | {seed} | {result} | {seconds:.0f} | {memory:.2f} |"
                    print(row, flush=True)


if __name__ == "__main__":
    main()

"""Scores, wall time and peak memory of whole `riemb train` commands with default settings."""

import argparse
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from machine import describe_machine
from scipy.stats import pearsonr

import riemb
from riemb.evaluation.classification import choose_split, classify
from riemb.text.annotations import Annotations
from riemb.text.datasets import find_data_file, read_sts_pairs
from riemb.text.lines import read_lines

DATA = ["20news", "20news-shuffled", "movie_reviews", "sts_benchmark", "docstrings"]


def run_command(arguments: list[str]) -> tuple[float, float]:
    """The seconds and the peak resident gigabytes of `riemb train`."""
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, "-m", "riemb", "train", *arguments], stdout=2)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"riemb train {' '.join(arguments)} failed")
    unit = 1 if sys.platform == "darwin" else 1024
    return time.perf_counter() - start, usage.ru_maxrss * unit / 1e9


def choose_data(name: str, folder: Path) -> str:
    if name != "20news-shuffled":
        return f"data={name}"
    header, *rows = read_lines(find_data_file("20news.tsv.xz"))
    random.Random(0).shuffle(rows)
    (folder / "shuffled.tsv").write_text(header + "".join(rows), "utf-8")
    return f"data.path={folder / 'shuffled.tsv'}"


def score(name: str, model: riemb.Model) -> str:
    documents, labels = model.documents.points, model.document_labels
    if name == "sts_benchmark":
        figures = []
        for split in "dev", "test":
            pairs = read_sts_pairs(find_data_file(f"sts-benchmark/sts-{split}.csv"))
            points = documents[[split == own for own in model.document_splits]]
            found = model.similarity(points[::2], points[1::2])
            figures.append(f"{pearsonr(found, [pair[0] for pair in pairs])[0]:.3f}")
        return "Pearson dev / test " + " / ".join(figures)
    if name == "movie_reviews":
        lengths, similarity = model.document_lengths.numpy(), model.geometry.similarity
        splits = (choose_split(Annotations(labels=labels), lengths, seed) for seed in range(10))
        scores = [classify(similarity, documents, labels, split)["macro_f1"] for split in splits]
        return f"macro-F1, mean of ten splits {statistics.mean(scores):.3f}"
    return "macro / micro-F1 {macro_f1:.4f} / {micro_f1:.4f}".format(
        **model.metrics["classification"]
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", choices=DATA, default=DATA)
    parser.add_argument("--models", nargs="+", default=["jose", "long_matrix", "grassmann"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()

    print(
        f"{describe_machine('numba')}\n\n| Data | Model | Seed | Score | Seconds | GB |\n{'|---' * 6}|"
    )
    with tempfile.TemporaryDirectory() as folder:
        output = ["overwrite=true", f"output={folder}/run", *options.set]
        for name in options.data:
            data = choose_data(name, Path(folder))
            for model in options.models:
                for seed in options.seeds:
                    seconds, memory = run_command([data, f"model={model}", f"seed={seed}", *output])
                    result = score(name, riemb.load(f"{folder}/run"))
                    row = f"| {name} | {model} | {seed} | {result} | {seconds:.0f} | {memory:.2f} |"
                    print(row, flush=True)


if __name__ == "__main__":
    main()

"""nDCG@10 before and after `riemb.finetune` of MiniLM, with default settings.

  python benchmarks/finetuning.py [fairytaleqa] [mean] [scifact]

`fairytaleqa` tunes on its training stories, and scores its development stories. `mean` does the
same for the mean vector alone. `scifact` tunes on a random 70% of its training queries, and scores
the rest.
"""

import csv
import random
import sys
import tempfile
import time
from pathlib import Path

from machine import describe_machine

import riemb
from riemb.datasets.downloads import find_data_file
from riemb.datasets.judgments import folder_benchmark, read_judgments

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


def files(name, scratch):
    """The benchmark, and the judgments to train on and to score."""
    benchmark = folder_benchmark(find_data_file(f"retrieval/{name}/corpus.jsonl").parent)
    if name == "fairytaleqa":
        return benchmark, benchmark.judgments["train"], benchmark.judgments["dev"]
    judged = list(read_judgments(benchmark.judgments["train"]).items())
    random.Random(0).shuffle(judged)
    cut = int(0.7 * len(judged))
    for part, own in ("train", judged[:cut]), ("rest", judged[cut:]):
        with (scratch / f"{part}.csv").open("w", newline="") as file:
            rows = [(query, *pair) for query, grades in own for pair in grades.items()]
            csv.writer(file).writerows([("query-id", "corpus-id", "score"), *rows])
    return benchmark, scratch / "train.csv", scratch / "rest.csv"


def show(title, encoder, benchmark, judgments):
    index = riemb.index(riemb.Encoder(encoder), benchmark.corpus, progress=False)

    def scores(**options):
        given = {"queries": str(benchmark.queries), "judgments": str(judgments)}
        found = riemb.evaluate(index, "retrieval", **given, **options)
        return {key.partition("/")[2]: own["ndcg@10"] for key, own in found.items()}

    found = scores(baselines=True)
    row = found[""], scores(method="words")[""], found["vector"], found["bm25_and_vector"]
    print(f"| {title} | {' | '.join(f'{figure:.3f}' for figure in row)} |", flush=True)


if __name__ == "__main__":
    print(describe_machine("sentence-transformers"))
    print("| | The index | The density alone | The vector alone | BM25 and the vector |")
    for part in sys.argv[1:] or ["fairytaleqa", "mean", "scifact"]:
        with tempfile.TemporaryDirectory() as folder:
            name, scratch = part.replace("mean", "fairytaleqa"), Path(folder)
            benchmark, training, scored = files(name, scratch)
            start, tuned = time.perf_counter(), scratch / "tuned"
            given = {"queries": benchmark.queries, "judgments": training, "progress": False}
            weight = float(part != "mean")
            held = riemb.finetune(MINILM, benchmark.corpus, tuned, **given, density_weight=weight)
            print(f"{part}: {time.perf_counter() - start:.0f} s; held out, by step: {held}")
            show(f"{part}, tuned", tuned, benchmark, scored)
            if part != "mean":
                show(f"{part}, untrained", MINILM, benchmark, scored)

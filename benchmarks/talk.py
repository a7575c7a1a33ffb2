"""The talk's tables for any word vectors: before and after all-but-the-top.

Sense induction and literalness need `senses/make-sense.tsv` and `senses/bicontext_English.txt`
in $RIEMB_DATA.
"""

import argparse
import statistics
from collections import defaultdict

from sklearn.metrics import v_measure_score

import riemb
from riemb.datasets.downloads import find_data_file
from riemb.io.lines import read_lines


def sense_induction(model: riemb.Model) -> float:
    """The mean V-measure over the words of Make-Sense, given each one's number of senses."""
    uses = defaultdict(list)
    for line in list(read_lines(find_data_file("senses/make-sense.tsv")))[1:]:
        word, sense, context = line.rstrip("\n").split("\t")
        uses[word].append((sense, context))
    measures = []
    for word, pairs in uses.items():
        truth, texts = zip(*pairs, strict=True)
        senses = riemb.induce_senses(model, word, texts, len(set(truth)))
        found = {text: number for number, sense in enumerate(senses) for text in sense.texts}
        measures.append(v_measure_score(truth, [found.get(text, 0) for text in range(len(texts))]))
    return statistics.mean(measures)


def idioms_in_order(model: riemb.Model) -> float:
    """The share of pairs whose literal sentence scores higher. One that has no score is wrong."""
    lines = [
        line.strip().split("\t")
        for line in read_lines(find_data_file("senses/bicontext_English.txt"))
        if line.strip()
    ]
    right = 0
    for literal, idiomatic in zip(lines[::2], lines[1::2], strict=True):
        try:
            right += riemb.literalness(model, *literal) > riemb.literalness(model, *idiomatic)
        except (KeyError, ValueError):
            continue
    return right / (len(lines) // 2)


def measure(model: riemb.Model) -> dict[str, float]:
    scores = {"Isotropy": riemb.isotropy(model)["isotropy"]}
    for task, metric in {"word_similarity": "spearman", "categorization": "purity"}.items():
        scores |= {
            f"{name}, {metric}": found[metric]
            for name, found in riemb.evaluate(model, task).items()
        }
    scores["Analogies"] = riemb.evaluate(model, "analogy")["google"]["accuracy"]
    by_encoder = {
        name: riemb.evaluate(model, "sts", encoder=name) for name in ("average", "sif", "subspace")
    }
    for title, name in {
        "STS Benchmark test": "sts_benchmark/test",
        "STS 2012-16": "sts12-16/mean",
    }.items():
        scores |= {
            f"{title}, {encoder}": found[name]["pearson"] for encoder, found in by_encoder.items()
        }
    return scores | {
        "K-Grassmeans, V-measure": sense_induction(model),
        "Idiom pairs in order": idioms_in_order(model),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checkpoints", nargs="+")
    parser.add_argument("--components", type=int)
    options = parser.parse_args()
    columns = {}
    for path in options.checkpoints:
        model = riemb.load(path)
        columns[f"{path}, before"] = measure(model)
        columns[f"{path}, after"] = measure(riemb.all_but_the_top(model, options.components))
    print(f"| | {' | '.join(columns)} |\n{'|---' * (len(columns) + 1)}|")
    for name in next(iter(columns.values())):
        print(f"| {name} | {' | '.join(f'{scores[name]:.3f}' for scores in columns.values())} |")


if __name__ == "__main__":
    main()

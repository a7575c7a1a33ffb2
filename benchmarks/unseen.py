"""Trains on 20 Newsgroups' training split alone, embeds the test split, and classifies it."""

import argparse
import time

import torch
from machine import describe_machine

import riemb
from riemb.datasets.corpora import named_source
from riemb.evaluation.classification import classify
from riemb.evaluation.spaces import PointSpace
from riemb.evaluation.splits import Split


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["jose", "long_matrix", "grassmann"])
    documents = list(named_source("20news").read())
    train, test = ([d for d in documents if d.split == split] for split in ("train", "test"))
    labels = [document.label for document in train + test]
    split = Split(list(range(len(train))), list(range(len(train), len(labels))))

    print(
        f"{describe_machine('numba')}\n\n| Model | Macro-F1 | Documents a second |\n|---|---|---|"
    )
    for name in parser.parse_args().models:
        model = riemb.train([document.text for document in train], model=name, progress=False)
        model.embed(["warm up"])
        start = time.perf_counter()
        embedded = model.embed([document.text for document in test])
        speed = len(test) / (time.perf_counter() - start)
        points = torch.cat([model.documents.points, embedded])
        space = PointSpace(model.documents.manifold, model.geometry.similarity, points)
        print(
            f"| {name} | {classify(space, labels, split)['macro_f1']:.3f} | {speed:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()

"""Every model's quality at the GPU's default batch size, beside the numba engine's.

It needs no GPU: it takes the GPU's steps on the CPU. Models with documents are scored by macro-F1
on 20 Newsgroups, and models of words alone by MEN on the Wikipedia extract.
"""

import argparse
from unittest import mock

import torch

import riemb
from riemb.engines import choice
from riemb.engines.numba_engine import summing
from riemb.engines.probe import compare_with_torch

DOCUMENT_MODELS = ["jose", "long_matrix", "grassmann", "doc2vec", "pv_dm", "density"]
WORD_MODELS = ["jose_words", "cbow", "lie", "gaussian", "senses", "elliptical", "spectahedron"]
WORD_MODELS += ["glove", "poincare_glove"]


class Checked(summing.SummingEngine):
    def __init__(self, problem):
        difference = compare_with_torch(summing.SummingEngine, problem.recipe, torch.device("cpu"))
        if difference:
            raise SystemExit(f"The summed gradients are not the torch engine's: {difference}")
        super().__init__(problem)
        Checked.batch = self.batch_size


def score(name, engine, **settings):
    """The model's score, and the seconds that it trained for."""
    data = "20news" if name in DOCUMENT_MODELS else "wikipedia"
    with (
        mock.patch.object(summing, "_LONGEST_RUN", 1),  # as on a GPU
        mock.patch.object(choice, "TorchEngine", Checked),
    ):
        model = riemb.train(
            model=name, engine=engine, device="cpu", evaluate=False, progress=False,
            **{"data": data, "threads": 1} | settings,
        )  # fmt: skip
    if name in DOCUMENT_MODELS:
        (scores,) = riemb.evaluate(model, "classification").values()
        return scores["macro_f1"], model.log[-1]["seconds"]
    (scores,) = riemb.evaluate(model, "word_similarity", "men").values()
    return scores["spearman"], model.log[-1]["seconds"]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=DOCUMENT_MODELS + WORD_MODELS)
    parser.add_argument("--epochs", type=int, help="6 on 20 Newsgroups and 2 on Wikipedia")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    print("| Model | Epochs | Batch size | Score | On numba | Difference | Seconds |")
    print("|---" * 7 + "|")
    for name in arguments.models:
        epochs = arguments.epochs or (6 if name in DOCUMENT_MODELS else 2)
        expected, _ = score(name, "numba", epochs=epochs)
        found, seconds = score(name, "torch", epochs=epochs)
        cells = f"{found:.3f} | {expected:.3f} | {found - expected:+.3f} | {seconds:.0f}"
        print(f"| `{name}` | {epochs} | {Checked.batch:,} | {cells} |", flush=True)


if __name__ == "__main__":
    main()

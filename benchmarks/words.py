"""Word vectors from the Wikipedia extract, beside gensim's skip-gram, trained in turn.

gensim and the Lie groups share their settings: d = 105, window 5, 5 negatives, subsampling 1e-4,
rate 0.05 and 5 epochs. `jose_words` has its defaults. One piece of code scores them all.
"""

import argparse
import tempfile
from pathlib import Path

from machine import describe_machine
from peers import train_gensim, write_shuffled

import riemb

SKIP_GRAM = {"vector_size": 105, "window": 5, "negative": 5, "sample": 1e-4, "alpha": 0.05}
CASES = {
    "spd": {"model": "lie", "manifold": "spd", "epochs": 5},
    "rotation": {"model": "lie", "manifold": "rotation", "epochs": 5},
    "jose_words": {"model": "jose_words"},
}


def report(name: str, seconds: float, model: riemb.Model) -> None:
    similarity = riemb.evaluate(model, "word_similarity")
    scores = [similarity[data]["spearman"] for data in ("wordsim353", "men", "simlex999")]
    scores.append(riemb.evaluate(model, "analogy")["google"]["accuracy"])
    print(f"| {name} | {seconds:.0f} | {' | '.join(f'{s:.3f}' for s in scores)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--keep", type=Path, help="a folder to save the models in")
    options = parser.parse_args()

    print(f"{describe_machine('numba', 'gensim')}; {options.threads} threads\n")
    print(f"| System | Seconds | WordSim353 | MEN | SimLex-999 | Analogies |\n{'|---' * 6}|")
    with tempfile.TemporaryDirectory() as folder:
        write_shuffled("wikipedia", path := Path(folder, "corpus.txt"))
        peer, seconds = train_gensim(path, False, epochs=5, workers=options.threads, **SKIP_GRAM)
    report(
        "gensim skip-gram", seconds, riemb.Model.from_vectors(peer.wv.index_to_key, peer.wv.vectors)
    )
    for name, case in CASES.items():
        model = riemb.train(
            data="wikipedia", threads=options.threads, device="cpu", progress=False, **case
        )
        report(name, model.log[-1]["seconds"], model)
        if name == "jose_words":
            report(f"{name}, vectors=sum", model.log[-1]["seconds"], model.with_vectors("sum"))
        if options.keep:
            model.save(options.keep / name, overwrite=True)


if __name__ == "__main__":
    main()

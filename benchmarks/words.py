"""Every word model with its defaults, on the same tokens of the Wikipedia extract.

Entailment is by the model's own geometry: Spearman on HyperLex, and average precision on the test
folds of Baroni 2012 and WBLESS. The last two rows are its baselines.
"""

import argparse
import random
from pathlib import Path

from machine import describe_machine

import riemb
from riemb.datasets.downloads import find_data_file
from riemb.datasets.pairs import read_word_pairs
from riemb.evaluation.word_similarity import DATA_SETS, spearman

NAMES = "jose_words senses spectahedron lie cbow glove poincare_glove gaussian elliptical"
CASES = {name: {"model": name} for name in NAMES.split()}
CASES["subwords"] = {"model": "jose_words", "subwords": True}
ENTAILMENT = ("hyperlex", "baroni2012/test", "wbless/test")
HEAD = (
    "Seconds | WordSim353 | MEN | SimLex-999 | Rare Words | Analogies | HyperLex | Baroni | WBLESS"
)


def rare_words(model: riemb.Model) -> float:
    """Over all its pairs; one that the model cannot score gets the mean of the others."""
    pairs = read_word_pairs(find_data_file(DATA_SETS["rare_words"]))
    known = {p: float(model.similarity(*p[:2])) for p in pairs if all(map(model.knows, p[:2]))}
    mean = sum(known.values()) / len(known)
    return spearman([known.get(pair, mean) for pair in pairs], pairs)


def mended_typos(model: riemb.Model) -> float:
    """The share of long, common words that are among the ten nearest to a typo of theirs."""
    draw, mended = random.Random(0), []
    for word in draw.sample([w for w in model.vocabulary.words[:10_000] if len(w) >= 8], 500):
        at = draw.randrange(len(word))
        typo = word[:at] + draw.choice("abcdefghijklmnopqrstuvwxyz") + word[at + 1 :]
        if typo not in model.vocabulary:
            mended.append(model.knows(typo) and word in dict(model.neighbors(typo)))
    return sum(mended) / len(mended)


def row(name: str, cells: list[float | None], seconds: str = "") -> str:
    return f"| {name} | {seconds} | {' | '.join('' if c is None else f'{c:.3f}' for c in cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--keep", type=Path, help="a folder to save the models in")
    options = parser.parse_args()

    print(f"{describe_machine('numba')}; {options.threads} threads\n")
    print(f"| `model=` | {HEAD} |\n{'|---' * 10}|")
    last = []
    for name in options.models:
        settings = {"threads": options.threads, "device": "cpu", "progress": False} | CASES[name]
        model = riemb.train(data="wikipedia", **settings)
        if options.keep:
            model.save(options.keep / name, overwrite=True)
        similarity = riemb.evaluate(model, "word_similarity")
        cells = [similarity[data]["spearman"] for data in ("wordsim353", "men", "simlex999")]
        has_vectors = model.geometry.words.has_vectors
        analogy = riemb.evaluate(model, "analogy")["google"]["accuracy"] if has_vectors else None
        entailment = riemb.evaluate(model, "entailment")
        cells += [
            rare_words(model),
            analogy,
            *(entailment[data].get("model") for data in ENTAILMENT),
        ]
        print(row(f"`{name}`", cells, f"{model.log[-1]['seconds']:.0f}"), flush=True)
        if name == "jose_words":
            for way in "frequency", "cosine":
                last.append(row(way, [None] * 5 + [entailment[data][way] for data in ENTAILMENT]))
        if name == "subwords":
            last.append(f"\nTypos mended: {mended_typos(model):.0%}")
    print(*last, sep="\n")


if __name__ == "__main__":
    main()

"""Sense induction on the Wikipedia extract: on pseudowords, and on two labelled sets.

A pseudoword is two words, each seen 300 to 1,500 times, that are made one before training. Its true
sense in a use is the word that stood there, so it needs no labels.
"""

import argparse
import random
import tempfile
import time
from collections import Counter
from pathlib import Path

from machine import describe_machine

import riemb
from riemb.datasets.corpora import named_source
from riemb.text import Tokenizer

PAIRS, USES, REACH = 100, 100, 40


def write_pseudowords(folder: Path) -> tuple[Path, Path]:
    """The merged corpus, and a table of some of the uses."""
    texts = [Tokenizer()(str(document.text)) for document in named_source("wikipedia").read()]
    counts, draw = Counter(token for text in texts for token in text), random.Random(0)
    fitting = sorted(word for word, n in counts.items() if 300 <= n <= 1500 and word.isalpha())
    words = draw.sample(fitting, 2 * PAIRS)
    merged = {word: f"{words[at & ~1]}x{words[at | 1]}" for at, word in enumerate(words)}
    lines, rows = [], ["word\tsense\tcontext"]
    for text in texts:
        tokens = [merged.get(token, token) for token in text]
        lines.append(" ".join(tokens))
        for at, word in enumerate(text):
            if word in merged and draw.random() < USES / 700:
                before, after = tokens[max(0, at - REACH) : at], tokens[at + 1 : at + 1 + REACH]
                context = " ".join([*before, "<b>", tokens[at], "</b>", *after])
                rows.append(f"{tokens[at]}\t{word}\t{context}")
    for name, content in ("corpus.txt", lines), ("pseudowords.tsv", rows):
        (folder / name).write_text("\n".join(content), "utf-8")
    return folder / "corpus.txt", folder / "pseudowords.tsv"


def report(name: str, model: riemb.Model, **where: Path) -> None:
    for key, scores in riemb.evaluate(model, "sense_induction", baselines=True, **where).items():
        cells = f"{scores['v_measure']:.3f} | {scores['ari']:.3f} | {scores['covered']}"
        print(f"| `{name}` | {key} | {cells} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", nargs="+", default=["senses", "spectahedron"])
    parser.add_argument("--trained", type=Path, help="the folder that words.py --keep filled")
    options = parser.parse_args()
    print(f"{describe_machine('numba')}\n\n| Model | Method | V-measure | ARI | Words |")
    with tempfile.TemporaryDirectory() as folder:
        corpus, uses = write_pseudowords(Path(folder))
        for name in options.models:
            report(name, riemb.train(corpus, model=name, progress=False), path=uses)
            if options.trained:
                model = riemb.load(options.trained / name)
            else:
                model = riemb.train(data="wikipedia", model=name, progress=False)
            report(name, model)
            print(f"SCWS: {riemb.evaluate(model, 'contextual_similarity')['scws']}")
            if name == "senses":
                texts = [str(document.text) for document in named_source("20news").read()]
                start = time.perf_counter()
                model.tag(texts)
                seconds, tokens = (
                    time.perf_counter() - start,
                    sum(len(model.tokenizer(t)) for t in texts),
                )
                print(f"Tagging 20 Newsgroups: {tokens / seconds:,.0f} tokens a second")


if __name__ == "__main__":
    main()

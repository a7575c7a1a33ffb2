"""Time and memory on one and on ten copies of the Wikipedia extract, and on it as a single line.

Each corpus is tokenized with a cold cache, then `jose_words` trains on it for one epoch, each in a
process of its own. The minimum count grows with the copies, so that the tables keep their size.
"""

import os
import tempfile
from pathlib import Path

from machine import describe_machine, run_python

from riemb.datasets.downloads import find_data_file
from riemb.io.lines import read_lines

TOKENIZE = """
import os, sys, time, pathlib
from riemb.text import Tokenizer, cache, documents
start = time.perf_counter()
source = documents.file_source(pathlib.Path(sys.argv[1]), documents.FileOptions())
corpus = cache.load_corpus(source, Tokenizer(), int(sys.argv[2]), processes=os.cpu_count())
print(len(corpus.tokens), time.perf_counter() - start)
"""
TRAIN = """
import sys, riemb
settings = {"min_count": int(sys.argv[2]), "model": "jose_words", "epochs": 1, "device": "cpu"}
log = riemb.train(sys.argv[1], **settings).log
print(log[-1]["seconds"])
"""


def main() -> None:
    print(describe_machine("numba"), end="\n\n")
    print("| Corpus | M tokens | Read: M tokens/s | GB | Trained: seconds | GB beside the cache |")
    print(f"{'|---' * 6}|")
    wikipedia = find_data_file("wikipedia.txt")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RIEMB_CACHE"], path = folder, Path(folder, "corpus.txt")
        for name, copies, end in (
            ("one copy", 1, "\n"),
            ("ten copies", 10, "\n"),
            ("one line", 1, " "),
        ):
            with path.open("w", encoding="utf-8") as file:
                for _ in range(copies):
                    file.writelines(line.rstrip("\n") + end for line in read_lines(wikipedia))
            arguments = [str(path), str(5 * copies)]
            _, reading, output = run_python(["-c", TOKENIZE, *arguments])
            tokens, seconds = map(float, output.split())
            _, training, output = run_python(["-c", TRAIN, *arguments])
            print(
                f"| {name} | {tokens / 1e6:.1f} | {tokens / seconds / 1e6:.1f} | {reading:.2f} | "
                f"{float(output):.1f} | {training - 4 * tokens / 1e9:.2f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()

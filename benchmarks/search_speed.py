"""The speed and size of an index on two threads, beside bm25s.

  python benchmarks/search_speed.py [--million]

The passages are SciFact's abstracts, tokenized beforehand and repeated to make up the number. A
query is ten words in a row from an abstract. `--million` instead trains on, indexes
and searches a million passages of 40 words, cut from the Wikipedia extract at random places.
"""

import argparse
import json
import random
import sqlite3
import statistics
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import bm25s
from machine import describe_machine, run_python

import riemb
from riemb.datasets.corpora import named_source

PASSAGES = 100_000
# The kernel's usual figure for a child starts from its parent's; this one does not.
PEAK_OF_COMMAND = """
from riemb.cli import main
main()
print(next(line for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def geometry_bytes(folder):
    """On disk, with SQLite's own overhead."""
    with sqlite3.connect(folder / "riemb-index.sqlite") as database:
        pages = "SELECT sum(pgsize) FROM dbstat WHERE name IN ('bases', 'blocks')"
        return database.execute(pages).fetchone()[0]


def beside_bm25s(folder):
    texts = [document.text for document in named_source("scifact").read()]
    words = riemb.train(texts, model="density", epochs=5, progress=False, evaluate=False)
    abstracts = [words.tokenizer(text[:1900]) for text in texts]
    texts, queries = list(islice(cycle(abstracts), PASSAGES)), [a[20:30] for a in abstracts[:300]]
    index, ours = timed(lambda: riemb.index(words, texts, progress=False))
    index.save(folder)
    peer = bm25s.BM25(k1=1.2, b=0.75)
    _, theirs = timed(lambda: peer.index(texts, show_progress=False))
    searches = {
        "riemb": (ours, index.search),
        "bm25s": (theirs, lambda query: peer.retrieve([query], k=10, show_progress=False)),
    }
    print(f"| | Passages indexed a second | ms for a query over {PASSAGES:,} |\n|---|---|---|")
    for name, (seconds, search) in searches.items():
        query = statistics.median(timed(lambda q=q, search=search: search(q))[1] for q in queries)
        print(f"| {name} | {PASSAGES / seconds:,.0f} | {query * 1e3:.2f} |")
    print(f"\nGeometry: {geometry_bytes(folder) / PASSAGES:.0f} bytes a passage")


def million(folder):
    draw, data, output = random.Random(0), folder / "texts.jsonl", folder / "index"
    words = [
        word for document in named_source("wikipedia").read() for word in document.text.split()
    ]
    with data.open("w", encoding="utf-8") as file:
        for number in range(10**6):
            start = draw.randrange(len(words) - 40)
            print(
                json.dumps({"id": number, "text": " ".join(words[start : start + 40])}), file=file
            )
    queries = [" ".join(words[at : at + 10]) for at in range(0, 10**6, 10**4)]
    for command in (
        ["index", f"data.path={data}", f"output={output}", "threads=2"],
        ["search", f"checkpoint={output}", f"text={queries[1]}"],
    ):
        printed, seconds = timed(lambda c=command: run_python(["-c", PEAK_OF_COMMAND, *c])[2])
        print(f"riemb {command[0]}: {seconds:.1f} s, {int(printed.split()[-2]) / 2**20:.2f} GiB")
    load = riemb.load  # its imports are not timed
    index, seconds = timed(lambda: load(output))
    size = sum(path.stat().st_size for path in output.iterdir())
    print(f"Opening: {seconds:.2f} s. On disk: {size / 1e9:.2f} GB")
    print(f"Geometry: {geometry_bytes(output) / 10**6:.0f} bytes a passage")
    query = statistics.median(timed(lambda q=q: index.search(q))[1] for q in queries)
    print(f"A query: {query * 1e3:.0f} ms")
    for name, change in {
        "update": lambda: index.update([" ".join(queries[:15])], ["500000"]),
        "remove": lambda: index.remove(["7"]),
        "add": lambda: index.add([" ".join(queries[15:30])], ["new"]),
    }.items():
        seconds = timed(lambda change=change: (change(), index.save(), index.search(queries[0])))[1]
        print(f"One {name}, saved and searched: {seconds:.2f} s")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--million", action="store_true")
    print(describe_machine("bm25s"), end="\n\n")
    with tempfile.TemporaryDirectory() as scratch:
        (million if parser.parse_args().million else beside_bm25s)(Path(scratch))

"""Indexing and search on two threads at d = 100 and rank 8, beside bm25s.

The documents are SciFact's abstracts, tokenized beforehand, and repeated to make up the number.
Memory is the peak of a whole `riemb index` command, less the tables that it writes.
"""

import statistics
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import bm25s
import torch
from machine import describe_machine, run_python

import riemb
from riemb.datasets.corpora import named_source

DOCUMENTS = 100_000
# The kernel's usual figure for a child starts from its parent's; this one does not.
PEAK_OF_COMMAND = """
from riemb.cli import main
main()
print(next(line for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""


def timed(work):
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def index_memory(words: Path, texts: list[list[str]], count: int) -> float:
    corpus, output = words.with_name("corpus.txt"), words.with_name(str(count))
    with corpus.open("w", encoding="utf-8") as file:
        file.writelines(" ".join(text) + "\n" for text in islice(cycle(texts), count))
    keys = [f"checkpoint={words}", f"data.path={corpus}", f"output={output}", "threads=2"]
    peak = run_python(["-c", PEAK_OF_COMMAND, "index", *keys])[2].split()[-2]
    return int(peak) * 1024 / 1e9 - count * 900 * 4 / 1e9


def main() -> None:
    print(describe_machine("bm25s"), end="\n\n")
    torch.set_num_threads(2)
    model = riemb.train(data="scifact", model="density", epochs=5, progress=False, evaluate=False)
    abstracts = [model.tokenizer(document.text) for document in named_source("scifact").read()]
    with tempfile.TemporaryDirectory() as folder:
        riemb.index(model, abstracts[:10]).save(words := Path(folder, "words"))
        memory = {n: index_memory(words, abstracts, n) for n in (DOCUMENTS // 5, 2 * DOCUMENTS)}

    texts, queries = list(islice(cycle(abstracts), DOCUMENTS)), [a[:10] for a in abstracts[:50]]
    index, ours = timed(lambda: riemb.index(model, texts))
    peer = bm25s.BM25(k1=1.2, b=0.75)
    _, theirs = timed(lambda: peer.index(texts, show_progress=False))
    searches = {
        "riemb": (ours, lambda query: index.search(query)),
        "bm25s": (theirs, lambda query: peer.retrieve([query], k=10, show_progress=False)),
    }
    print(f"| | Abstracts indexed a second | ms for ten words over {DOCUMENTS:,} |\n|---|---|---|")
    for name, (seconds, search) in searches.items():
        query = statistics.median(timed(lambda q=q, search=search: search(q))[1] for q in queries)
        print(f"| {name} | {DOCUMENTS / seconds:,.0f} | {query * 1e3:.1f} |")
    for count, size in memory.items():
        print(f"\n{count:,} documents: {size:.2f} GB beside their tables")


if __name__ == "__main__":
    main()

"""Loading a large vector file beside gensim, encoding sentences, and searching a million words.

Memory is a process's peak above its peak before the work.
"""

import tempfile
import time
from pathlib import Path

import torch
from machine import describe_machine, run_python

import riemb
from riemb.datasets.corpora import named_source

MEASURED = """
import sys, time
def peak():
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) * 1024 / 1e9
{prepare}
open("/proc/self/clear_refs", "w").write("5")
before, start = peak(), time.perf_counter()
{work}
print(f"{{time.perf_counter() - start:.1f}} s, {{peak() - before:.2f}} GB")
"""
MILLION = """
import torch, riemb
from riemb.geometry import Geometry, ManifoldEmbedding
geometry = Geometry.named({geometry})
vocabulary = riemb.Vocabulary(map(str, range(10**6)), [1] * 10**6)
tables = dict(words=ManifoldEmbedding.random(geometry.words, 10**6).points)
model = riemb.Model(geometry, riemb.Tokenizer(), vocabulary, tables)
"""
CASES = {
    "riemb loads 400,000 × 100 as text (0.16 GB)": ("from riemb import load", "load(sys.argv[1])"),
    "gensim loads it": (
        "from gensim.models import KeyedVectors as K",
        "K.load_word2vec_format(sys.argv[1])",
    ),
    "Neighbours and senses among a million words, Bures, r = 3": (
        MILLION.format(geometry='"spectahedron", 100, 3'),
        'model.neighbors("1"), model.senses("1")',
    ),
    "An analogy among a million words, `rotation`": (
        MILLION.format(geometry='"rotation", 105'),
        'model.analogy("1", "2", "3")',
    ),
}


def main() -> None:
    print(f"{describe_machine('gensim')}\n\n| Work | Cost |\n|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "vectors.txt")).open("w") as file:
            file.write("400000 100\n")
            for row in range(400_000):
                file.write(f"word{row}" + " %.5f" * 100 % tuple(torch.randn(100).tolist()) + "\n")
        for name, (prepare, work) in CASES.items():
            program = MEASURED.format(prepare=prepare, work=work)
            print(f"| {name} | {run_python(['-c', program, str(path)])[2].strip()} |", flush=True)

    texts = [str(document.text) for document in named_source("sts_benchmark").read()]
    words = sorted({word for text in texts for word in riemb.text.Tokenizer()(text)})
    for dim in 100, 300:
        encoder = riemb.SentenceEncoder(
            riemb.Model.from_vectors(words, torch.randn(len(words), dim))
        )
        start = time.perf_counter()
        encoder(texts)
        speed = len(texts) / (time.perf_counter() - start)
        print(f"| STS Benchmark sentences to subspaces, d = {dim} | {speed:,.0f} a second |")


if __name__ == "__main__":
    main()

"""The word models beside their peers, in turn on two threads, with each model's own settings.

Speed is that of one epoch of the Wikipedia extract. GloVe's is that of counting and of 15 epochs,
worked out from two. Give --glove the folder of Stanford's built programs, and --pword2vec Intel's.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from gensim.models import Doc2Vec, FastText, Word2Vec
from machine import describe_machine
from peers import timed, write_shuffled
from sklearn.metrics import f1_score
from sklearn.neighbors import KNeighborsClassifier

import riemb

THREADS, GLOVE_EPOCHS = 2, 15
PEERS = {
    "cbow": (Word2Vec, {"sg": 0}, {"model": "cbow"}),
    "gaussian": (Word2Vec, {"sg": 1}, {"model": "gaussian"}),
    "elliptical": (Word2Vec, {"sg": 1}, {"model": "elliptical"}),
    "subwords": (FastText, {"sg": 1}, {"model": "jose_words", "subwords": True}),
}


def train(path: Path, **settings: object) -> riemb.Model:
    return riemb.train(path, threads=THREADS, device="cpu", progress=False, **settings)


def same_settings(model: riemb.Model) -> dict[str, object]:
    own = model.settings.train
    named = {"window": own.window, "negative": own.negatives, "sample": own.subsample}
    return named | {"epochs": own.epochs, "workers": THREADS, "vector_size": 100}


def show(name: str, peer: str, ours: float, theirs: float) -> None:
    print(f"| `{name}` | {peer} | {ours:.1f} | {theirs:.1f} | {theirs / ours:.1f} |", flush=True)


def seconds_of(command: str, folder: Path) -> float:
    start = time.perf_counter()
    subprocess.run(command, shell=True, check=True, cwd=folder, capture_output=True)
    return time.perf_counter() - start


def glove(path: Path, programs: Path | None) -> None:
    seconds = {}
    train(path, model="jose_words", epochs=1, dim=4)  # so that tokenizing is not timed
    for name in "glove", "poincare_glove":
        start = time.perf_counter()
        training = train(path, model=name, epochs=2).log[-1]["seconds"]
        seconds.setdefault("counting", time.perf_counter() - start - training)
        seconds[name] = training * GLOVE_EPOCHS / 2
    show("poincare_glove", "`glove`, without counting", seconds["poincare_glove"], seconds["glove"])
    if programs:
        os.environ["PATH"] += os.pathsep + str(programs.resolve())
        seconds_of("vocab_count -min-count 5 < corpus.txt > words", path.parent)
        counting = "cooccur -vocab-file words -window-size 10 < corpus.txt > pairs"
        theirs = seconds_of(f"{counting} && shuffle < pairs > mixed", path.parent)
        epochs = f"glove -input-file mixed -vocab-file words -vector-size 100 -threads {THREADS}"
        one, three = (seconds_of(f"{epochs} -x-max 10 -iter {n}", path.parent) for n in (1, 3))
        theirs += (three - one) * GLOVE_EPOCHS / 2
        show("glove", "Stanford's C", seconds["counting"] + seconds["glove"], theirs)


def skip_gram(path: Path, program: Path) -> None:
    ours = train(path, model="lie", manifold="euclidean", epochs=2).log[-1]["seconds"]
    command = f"{program.resolve()} -train corpus.txt -output vectors -binary 1 -size 100 -window 5"
    command += f" -negative 5 -sample 1e-4 -min-count 5 -threads {THREADS} -iter"
    one, three = (seconds_of(f"{command} {n}", path.parent) for n in (1, 3))
    show("lie", "Intel's pWord2Vec", ours / 2, (three - one) / 2)


def cbow_quality(path: Path) -> None:
    ours = train(path, model="cbow")
    peer, _ = timed(Word2Vec(sg=0, alpha=0.05, **same_settings(ours)), path)
    theirs = riemb.Model.from_vectors(peer.wv.index_to_key, peer.wv.vectors)
    scores = (
        riemb.evaluate(m, "word_similarity", "men")["men"]["spearman"] for m in (ours, theirs)
    )
    print("MEN of `cbow`, and of gensim's: {:.3f}, {:.3f}".format(*scores), flush=True)


def pv_dm(path: Path) -> None:
    documents = write_shuffled("20news", path)
    ours = train(path, model="pv_dm")
    peer, seconds = timed(Doc2Vec(dm=1, dm_mean=1, alpha=0.05, **same_settings(ours)), path)
    show("pv_dm", "gensim's Doc2Vec, whole run", ours.log[-1]["seconds"], seconds)
    labels, is_test = (
        np.array([d.label for d in documents]),
        np.array([d.split == "test" for d in documents]),
    )
    for name, vectors in (
        ("`pv_dm`", ours.documents.points[..., 0].numpy()),
        ("gensim", peer.dv.vectors),
    ):
        knn = KNeighborsClassifier(3, metric="cosine").fit(vectors[~is_test], labels[~is_test])
        score = f1_score(labels[is_test], knn.predict(vectors[is_test]), average="macro")
        print(f"Macro-F1 of {name}, by kNN with the cosine: {score:.3f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parts = [*PEERS, "glove", "cbow_quality", "pv_dm"]
    parser.add_argument("--only", nargs="*", choices=parts, default=parts)
    parser.add_argument("--glove", type=Path)
    parser.add_argument("--pword2vec", type=Path)
    options = parser.parse_args()
    print(f"{describe_machine('numba', 'gensim')}\n")
    print(f"| `model=` | Peer | Seconds | The peer's | Times as fast |\n{'|---' * 5}|")
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RIEMB_CACHE"] = folder  # so that GloVe's counting is timed
        write_shuffled("wikipedia", path := Path(folder, "corpus.txt"))
        for name in (name for name in PEERS if name in options.only):
            kind, theirs, ours = PEERS[name]
            model = train(path, epochs=1, **ours)
            seconds = timed(kind(**theirs, **same_settings(model)), path)[1]
            show(name, f"gensim's {kind.__name__}", model.log[-1]["seconds"], seconds)
        if "glove" in options.only:
            glove(path, options.glove)
        if options.pword2vec:
            skip_gram(path, options.pword2vec)
        for part in cbow_quality, pv_dm:
            if part.__name__ in options.only:
                part(path)


if __name__ == "__main__":
    main()

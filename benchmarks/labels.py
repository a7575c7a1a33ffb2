"""The classifier and the clusters with default settings, beside TF-IDF and fastText.

  python benchmarks/labels.py [validation] [test] [ohsumed] [clusters] [speed]

`validation` scores a random quarter of the training split, which the words never saw, and `test`
the test split. The words are trained once, on the other training texts, as `Classifier` trains
them. A figure for 10 or 100 labels a class is the mean of three draws. TF-IDF has riemb's tokens,
sublinear counts and a linear SVM. fastText is scored if it is installed.
"""

import csv
import importlib.util
import random
import statistics
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

import numpy as np
from machine import describe_machine, run_python
from search_speed import PEAK_OF_COMMAND
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import f1_score, normalized_mutual_info_score
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import LinearSVC

import riemb
from riemb.datasets.corpora import named_source

TOKENS = riemb.Tokenizer()


def documents(name, *splits):
    found = [one for one in named_source(name).read() if one.split in splits]
    random.Random(0).shuffle(found)
    return found


def columns(some):
    return [one.text for one in some], [one.label for one in some]


def words_of(texts):
    return riemb.train(
        texts, model="density", densities=False, r2=1, evaluate=False, progress=False
    )


def drawn_rows(labels, each, seed):
    draw, labels = np.random.default_rng(seed), np.array(labels)
    parts = [draw.permutation(np.flatnonzero(labels == one))[:each] for one in np.unique(labels)]
    return sorted(np.concatenate(parts).tolist())


def calibration_error(probabilities, right):
    """Over 15 bins of equal width."""
    bins = np.minimum((probabilities * 15).astype(int), 14)
    return np.abs(np.bincount(bins, probabilities - right)).sum() / len(right)


def fasttext_labels(texts, labels, new):
    """At least 25 epochs and 100,000 examples, at lr = 0.5. Its defaults score far lower."""
    import fasttext

    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        for text, label in zip(texts, labels, strict=True):
            print(f"__label__{label}", *TOKENS(text), file=file, flush=True)
        epochs = max(25, 100_000 // len(texts))
        # On two threads, fastText 0.9.3 stopped with a NaN.
        model = fasttext.train_supervised(file.name, epoch=epochs, lr=0.5, thread=12, verbose=0)
    found = model.predict([" ".join(TOKENS(text)) for text in new])[0]
    return [own[0].removeprefix("__label__") if own else "" for own in found]


def compare(name, train, test):
    (texts, labels), (new, truth) = columns(train), columns(test)
    words, tf_idf = words_of(texts), TfidfVectorizer(analyzer=TOKENS, sublinear_tf=True)
    matrix, new_matrix = tf_idf.fit_transform(texts), tf_idf.transform(new)
    for each in 10, 100, None:
        figures = []
        for seed in range(3 if each else 1):
            rows = drawn_rows(labels, each, seed)
            own, given = [labels[row] for row in rows], {row: labels[row] for row in rows}
            partial = list(map(given.get, range(len(texts))))
            classifier = riemb.Classifier(words, progress=False).fit(texts, partial)
            probabilities = classifier.predict_proba(new)
            found = [classifier.classes_[probabilities.argmax(1)]]
            found.append(LinearSVC().fit(matrix[rows], own).predict(new_matrix))
            if importlib.util.find_spec("fasttext"):
                found.append(fasttext_labels([texts[row] for row in rows], own, new))
            error = calibration_error(probabilities.max(1), found[0] == np.array(truth))
            figures.append([error, *(f1_score(truth, one, average="macro") for one in found)])
        means = " | ".join(f"{mean:.3f}" for mean in np.mean(figures, 0))
        print(f"| {name} | {each or 'all'} | {means} |", flush=True)


def scores(split):
    print(f"| {split} | Labels a class | Calibration error | riemb | TF-IDF | fastText |")
    for name in "20news", "imdb":
        train = documents(name, "train")
        if split == "test":
            compare(name, train, documents(name, "test"))
        else:
            compare(name, train[len(train) // 4 :], train[: len(train) // 4])


def ohsumed():
    (texts, labels), (new, truth) = (columns(documents("ohsumed", s)) for s in ("train", "test"))
    classifier = riemb.Classifier(progress=False).fit(texts, labels)
    binary = MultiLabelBinarizer().fit(labels).transform
    found = binary([own or [] for own in classifier.predict(new)])
    print(f"Ohsumed, test: {f1_score(binary(truth), found, average='macro'):.3f}")
    for key in "f1", "tfidf_f1":
        mean = statistics.fmean(own[key] for own in classifier.scores_.values())
        print(f"Ohsumed, cross-validated {key}: {mean:.3f}", flush=True)


def clusters():
    texts, labels = columns(documents("20news", "train", "test"))
    given = riemb.cluster(texts, 20, progress=False)
    for found in given, riemb.cluster(texts, None, given, progress=False):
        print(f"NMI {normalized_mutual_info_score(labels, found.labels):.3f}: {found.method}")


def speed():
    """Whole commands, with Python's start. The larger tables repeat the posts."""
    posts = documents("20news", "train", "test")
    with tempfile.TemporaryDirectory() as scratch:

        def run(command, rows, labelled, *keys):
            with (path := Path(scratch) / "rows.csv").open("w", encoding="utf-8") as file:
                some = enumerate(islice(cycle(posts), rows))
                cells = ((one.label if at < labelled else "", one.text) for at, one in some)
                csv.writer(file).writerows([("label", "text"), *cells])
            keys = [command, f"data.path={path}", "threads=2", "overwrite=true", *keys]
            start = time.perf_counter()
            peak = int(run_python(["-c", PEAK_OF_COMMAND, *keys])[2].split()[-2]) / 2**20
            seconds = time.perf_counter() - start
            figures = f"{seconds:.1f} s | {rows / seconds:,.0f} a second | {peak:.2f} GiB"
            print(f"| {command} | {rows:,} rows | {labelled:,} labelled | {figures} |", flush=True)

        folder = f"{scratch}/classifier"
        run("classify", len(posts), 2000, f"output={folder}")
        for rows in 6000, 60_000:
            run("predict", rows, 0, f"checkpoint={folder}", f"output={scratch}/predicted.csv")
        for rows in 1800, 18_000:
            run("classify", rows, rows, f"checkpoint={folder}", f"output={scratch}/b", "map=false")


if __name__ == "__main__":
    parts = {"validation": lambda: scores("validation"), "test": lambda: scores("test")}
    parts |= {"ohsumed": ohsumed, "clusters": clusters, "speed": speed}
    print(describe_machine("scikit-learn"), end="\n\n")
    for part in sys.argv[1:] or parts:
        parts[part]()

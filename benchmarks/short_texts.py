"""The classifier, the clusters and the index on short texts, with no option set.

  python benchmarks/short_texts.py [classify] [left_out] [label_next] [cluster] [search] [encoder]

The rival classifier is scikit-learn's linear SVM on TF-IDF of words, pairs and character 2- to
5-grams. A figure for ten labels a class is the mean of three draws. The rival of the clusters is
k-means on a 100-dimensional SVD of TF-IDF. The defaults were tuned on these same sets.
"""

import sys
from functools import cache

import numpy as np
from labels import drawn_rows
from machine import describe_machine
from search import corpus, scores
from sklearn.cluster import KMeans
from sklearn.decomposition import TruncatedSVD
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, normalized_mutual_info_score
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import normalize
from sklearn.svm import LinearSVC

import riemb
from riemb.datasets.downloads import find_data_file
from riemb.encoders.choice import trained_words
from riemb.text.documents import FileOptions, read_documents
from riemb.text.given import memory_source
from riemb.text.source import repeatable

SETS = ["banking77", "stackoverflow", "tweet-emotion", "trec", "sms", "thucnews"]
MINILM = "sentence-transformers/all-MiniLM-L6-v2"


@cache
def split(name, which):
    rows = read_documents(find_data_file(f"short-texts/{name}.tsv"), FileOptions())
    pairs = [(one.text, one.label) for one in rows if one.split == which]
    return tuple(np.array(column, object) for column in zip(*pairs, strict=True))


@cache
def words(name):
    """Those that a classifier would train on all the training texts, for fits to share."""
    with repeatable(memory_source(split(name, "train")[0])) as source:
        return riemb.Model.of(trained_words(source, False, {}))


def macro_f1(name, system):
    texts, truth = split(name, "test")
    return f1_score(truth.astype(str), np.asarray(system.predict(texts), str), average="macro")


def rival(texts, labels):
    # Chinese has no spaces, so there a word is a character.
    pattern = r"[\u3400-\u9fff]|[^\W\u3400-\u9fff]{2,}"
    by_words = TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True, token_pattern=pattern)
    by_characters = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    return make_pipeline(make_union(by_words, by_characters), LinearSVC()).fit(texts, labels)


def partly_labelled(name, rows):
    texts, labels = split(name, "train")
    given = np.full(len(texts), None)
    given[rows] = labels[rows]
    return riemb.Classifier(words(name), progress=False, skip_rare=True).fit(texts, given)


def show(name, figures):
    print(f"| {name} | {' | '.join(f'{figure:.3f}' for figure in figures)} |", flush=True)


def classify(draws=3):
    print("| Macro-F1 | All labels | Rival | Ten, rest unlabelled | Ten alone | Rival |")
    table = []
    for name in SETS:
        texts, labels = split(name, "train")
        systems = partly_labelled(name, slice(None)), rival(texts, labels)
        few = []
        for rows in (drawn_rows(labels, 10, seed) for seed in range(draws)):
            alone = riemb.Classifier(progress=False, skip_rare=True).fit(texts[rows], labels[rows])
            three = partly_labelled(name, rows), alone, rival(texts[rows], labels[rows])
            few.append([macro_f1(name, system) for system in three])
        table.append([*(macro_f1(name, system) for system in systems), *np.mean(few, 0)])
        show(name, table[-1])
    show("mean", np.mean(table, 0))


def left_out():
    print("| A third of the classes left out | Their texts above 0.9 | The others' | SMS | 'the' |")
    for name in "banking77", "stackoverflow", "thucnews":
        (texts, labels), (new, truth) = split(name, "train"), split(name, "test")
        gone = np.unique(labels)[::3]
        kept = ~np.isin(labels, gone)
        classifier = riemb.Classifier(progress=False, skip_rare=True).fit(texts[kept], labels[kept])
        sure, is_gone = classifier.predict_proba(new).max(1) > 0.9, np.isin(truth, gone)
        off_topic = classifier.predict_proba(split("sms", "test")[0]).max(1) > 0.9
        the = classifier.predict_proba(["the"]).max()
        show(name, [sure[is_gone].mean(), sure[~is_gone].mean(), off_topic.mean(), the])


def label_next():
    print("| Three labels a class, and four rounds of 20 | label_next | Random |")
    for name in "stackoverflow", "trec", "tweet-emotion":
        texts, labels = split(name, "train")
        figures = []
        for seed in range(3):
            rows = drawn_rows(labels, 3, seed)
            rest = np.setdiff1d(np.arange(len(texts)), rows)
            drawn = [*rows, *np.random.default_rng(seed).permutation(rest)[:80]]
            for _ in range(4):
                picks = partly_labelled(name, rows).label_next(texts[rest], 20)
                rows, rest = [*rows, *rest[picks]], np.delete(rest, picks)
            figures.append([macro_f1(name, partly_labelled(name, own)) for own in (rows, drawn)])
        show(name, np.mean(figures, 0))


def cluster():
    print("| NMI at the true k | 300 rows | Rival | 2,000 rows | Rival | k that riemb chooses |")
    for name in SETS:
        figures = []
        for size in 300, 2000:
            texts, labels = (column[:size] for column in split(name, "train"))
            k, tokens = len(set(labels)), riemb.Tokenizer("characters")
            matrix = TfidfVectorizer(analyzer=tokens, sublinear_tf=True).fit_transform(texts)
            points = normalize(TruncatedSVD(100, random_state=0).fit_transform(matrix))
            own = riemb.cluster(texts, k, progress=False)
            found = own.labels, KMeans(k, n_init=10, random_state=0).fit_predict(points)
            figures += [normalized_mutual_info_score(labels, groups) for groups in found]
        show(f"{name}, k = {k}", figures)
        print(riemb.cluster(texts, None, own, progress=False).method)


def search():
    print("| nDCG@10 | Index | Stemmed BM25 |")
    for name in "abt-buy", "product-typos", "covid-faq":
        found = scores(riemb.index(None, corpus(name), progress=False), name, "dev", baselines=True)
        show(name, [found[""], found["bm25_stemmed"]])


def encoder():
    print("| With MiniLM | All labels | Logistic regression | Ten labels | Logistic regression |")
    model = riemb.Encoder(MINILM)
    for name in "banking77", "tweet-emotion":
        (texts, labels), (new, truth) = split(name, "train"), split(name, "test")
        known, unknown = (
            np.stack([text.text_vector for text in model.encode(list(some))])
            for some in (texts, new)
        )
        figures = []
        for rows in np.arange(len(texts)), drawn_rows(labels, 10, 0):
            own = riemb.Classifier(encoder=model, progress=False, skip_rare=True)
            figures.append(macro_f1(name, own.fit(texts[rows], labels[rows])))
            found = LogisticRegression(C=20, max_iter=1000).fit(known[rows], labels[rows])
            figures.append(f1_score(truth, found.predict(unknown), average="macro"))
        show(name, figures)


if __name__ == "__main__":
    parts = [classify, left_out, label_next, cluster, search, encoder]
    print(describe_machine("scikit-learn"))
    for part in parts:
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            print()
            part()

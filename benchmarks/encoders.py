"""nDCG@10 of an index over a pretrained encoder, with no setting, beside its rivals.

  python benchmarks/encoders.py [--encoder NAME] [COLLECTION ...]

Each collection is encoded once. "Own vector" is the model's vector in float32, as it comes.
"Clusters" keeps as many Ward centres of the projected tokens as the density has directions, in four
bits too, and scores the idf-weighted mean of each query token's best match. "Added" is all the time
of indexing and saving that is not the transformer's, as a share of the transformer's.
"""

import argparse
import statistics
import tempfile
import time

import numpy as np
import torch
from scipy.cluster.hierarchy import fcluster, ward

import riemb
from riemb.datasets.downloads import find_data_file
from riemb.datasets.judgments import folder_benchmark, read_judgments
from riemb.datasets.query_files import read_query_file
from riemb.evaluation.retrieval import measures
from riemb.pooling.projection import Projection
from riemb.ranking.quantizing import decode_bases, encode_bases
from riemb.search.passages import split_passages
from riemb.text.documents import FileOptions

SPLITS = {"scifact": "train", "cranfield": "test", "fairytaleqa": "dev", "limit-small": "dev"}
BASELINES = {"BM25": "/bm25", "BM25 + vector": "/bm25_and_vector", "Stored vector": "/vector"}


class Remembering(riemb.Encoder):
    def encode(self, texts, *, query=False):
        start = time.perf_counter()
        if new := [text for text in texts if (text, query) not in self.seen]:
            found = super().encode(new, query=query)
            self.seen |= {(text, query): own for text, own in zip(new, found, strict=True)}
        self.seconds += time.perf_counter() - start
        return [self.seen[text, query] for text in texts]


def weighted_tokens(pooler, text):
    """Its `(tokens, d)` projected vectors, and their shares of its idf."""
    fitted = pooler.statistics
    idf = fitted["token_idf"][torch.from_numpy(text.ids)]
    return Projection(fitted["token_mean"], fitted["token_axes"])(
        text.vectors
    ).cpu(), idf / idf.sum()


def centres(pooler, text):
    """`(rank, d)`, with copies where the text has fewer tokens."""
    tokens, shares = (part.numpy() for part in weighted_tokens(pooler, text))
    groups = fcluster(ward(tokens), pooler.rank, "maxclust") if len(tokens) > 1 else np.ones(1)
    means = np.array([shares[groups == at] @ tokens[groups == at] for at in np.unique(groups)])
    stored = decode_bases(encode_bases(means.T[None]), means.shape[1])[0]
    return np.resize(
        stored / np.linalg.norm(stored, axis=1)[:, None], (pooler.rank, means.shape[1])
    )


def rivals(index, folder, split):
    benchmark, encoder = folder_benchmark(folder), index.encoder
    judgments = read_judgments(benchmark.judgments[split])
    texts = read_query_file(benchmark.queries, FileOptions(), False)
    queries = encoder.encode([texts[name] for name in judgments], query=True)
    with index.reading() as stored:
        pooler, documents = stored.encoder, [one for one in stored.documents() if one.text]
    pairs = [(one.id, one.text[a:b]) for one in documents for a, b in split_passages(one.text)]
    names, passages = zip(*(pair for pair in pairs if pair[1]), strict=True)
    encoded = encoder.encode(passages)
    vectors = torch.stack([one.text_vector for one in encoded]).cpu()
    clusters = torch.from_numpy(np.stack([centres(pooler, one) for one in encoded]))

    def best_matches(query):
        tokens, shares = weighted_tokens(pooler, query)
        return (clusters @ tokens.T).amax(1) @ shares

    def ndcg(score):
        orders = (score(query).argsort(descending=True)[:500].tolist() for query in queries)
        rankings = ([*dict.fromkeys((names[at], 0) for at in order)] for order in orders)
        return statistics.fmean(m["ndcg@10"] for m in map(measures, rankings, judgments.values()))

    own = ndcg(lambda query: vectors @ query.text_vector.cpu())
    return {"Own vector": own, "Clusters": ndcg(best_matches)}


def measured(encoder, name, output):
    corpus, split = find_data_file(f"retrieval/{name}/corpus.jsonl"), SPLITS[name]
    encoder.seen, encoder.seconds, start = {}, 0, time.perf_counter()
    index = riemb.index(encoder, corpus, progress=False)
    index.save(output)
    row = {"Seconds": encoder.seconds, "Added": (time.perf_counter() - start) / encoder.seconds - 1}
    with index.reading() as stored:
        longest = max(map(len, stored.storage.bases(list(range(stored.count)))))
        row |= {"Passages": stored.count, "Bytes": longest + stored.vectors.shape[1]}

    def scores(**options):
        found = riemb.evaluate(index, "retrieval", path=corpus.parent, split=split, **options)
        return {key.partition(split)[2]: own["ndcg@10"] for key, own in found.items()}

    found = scores(baselines=True)
    row |= {"Index": found[""], "Density alone": scores(method="words")[""]}
    row |= {title: found[key] for title, key in BASELINES.items()}
    return row | rivals(index, corpus.parent, split)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--encoder", default="sentence-transformers/all-MiniLM-L6-v2")
    parser.add_argument("collections", nargs="*", default=list(SPLITS))
    arguments = parser.parse_args()
    encoder = Remembering(arguments.encoder)
    for name in arguments.collections:
        with tempfile.TemporaryDirectory() as output:
            row = measured(encoder, name, output)
        print(
            f"{name}: {', '.join(f'{key} {value:.4g}' for key, value in row.items())}", flush=True
        )


if __name__ == "__main__":
    main()

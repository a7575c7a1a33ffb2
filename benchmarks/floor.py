"""The work that the CPU kernel's algorithm cannot avoid, and this machine's peak rates.

Each centre word scores itself and its negatives against its window and its document. The share of
terms that are active then costs two gradient products, and a step for each of their rows. As the
window slides, one context row enters the cache beside the centre word's and its negatives'; the
active share is written back. The sampler, the scalar work and Adam's moments are not counted.
"""

import statistics
import time
from collections.abc import Callable
from typing import NamedTuple

import torch

import riemb
from riemb.geometry import Grassmann, LieGroup, LongMatrix
from riemb.sampling.windows import survival_probability

_SIDE = 1024
_TABLE_FLOATS = 1 << 23  # about the two word tables of 20 Newsgroups at d = 100


class Work(NamedTuple):
    multiply_adds: float
    bytes: float

    def least_seconds(self, rates: "Work") -> float:
        """With arithmetic and memory traffic perfectly overlapped."""
        return max(self.multiply_adds / rates.multiply_adds, self.bytes / rates.bytes)


def kept_share(model: riemb.Model) -> float:
    """The share of tokens that subsampling keeps as centre words."""
    counts = model.vocabulary.counts
    return counts @ survival_probability(counts, model.settings.train.subsample) / counts.sum()


def mean_contexts(model: riemb.Model) -> int:
    """The window shrinks at random, to (window + 1) / 2 words on each side on average."""
    return model.settings.train.window + 1


def work_per_token(model: riemb.Model) -> Work:
    manifold, train = model.geometry.words, model.settings.train
    dim, r1 = manifold.dim, manifold.rank
    r2 = 0 if model.documents is None else model.documents.manifold.rank
    if isinstance(manifold, LongMatrix):
        dim, r1, r2 = dim + 1, 1, min(r2, 1)
    logistic = model.settings.model.objective == "logistic"
    active = 1.0 if logistic else statistics.fmean(record["active"] for record in model.log)

    def step(rank: int) -> int:
        if isinstance(manifold, Grassmann) and rank > 1:
            return 3 * dim * rank * (rank + 1)  # a projection, and Cholesky QR
        return (2 if isinstance(manifold, LieGroup) else 4) * dim * rank

    candidates, contexts = 1 + train.negatives, mean_contexts(model)
    scores = candidates * r1 * dim * (contexts * r1 + r2)
    steps = (candidates + contexts) * step(r1) + step(r2)
    kept = kept_share(model)
    return Work(
        kept * (scores + active * (2 * scores + steps)),
        kept * (candidates + 1) * 4 * dim * r1 * (1 + active),
    )


def peak_rates(threads: int) -> Work:
    """A second's work in a large matrix product, and in a pass that rewrites a table in order."""
    torch.set_num_threads(threads)
    square, product = torch.rand(2, _SIDE, _SIDE)
    table = torch.rand(_TABLE_FLOATS)
    return Work(
        _SIDE**3 / _best_seconds(lambda: torch.mm(square, square, out=product)),
        2 * table.nbytes / _best_seconds(table.neg_),
    )


def _best_seconds(work: Callable[[], object], repeats: int = 30) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)

"""Fits new documents to a trained model, with its words frozen.

A document's start and all its random numbers are keyed on its own tokens, and no other row moves,
so on the CPU a text gets the same point whatever else is fitted with it.
"""

import hashlib
from itertools import pairwise
from typing import Any

import numpy as np
import torch
from torch import Tensor

from riemb.geometry import Geometry, LongMatrix, ManifoldEmbedding, MatrixManifold, Sphere
from riemb.settings import Settings, check, from_stored
from riemb.text import Vocabulary
from riemb.text.bags import Bags
from riemb.training.engines import choose_engine
from riemb.training.loop import falling_rate, finish
from riemb.training.objectives import Objective
from riemb.training.problem import Problem
from riemb.training.resolution import allowed_cpus
from riemb.training.sampler import Sampler, expected_centres, keyed_noise
from riemb.training.workers import Workers

# Against words that stand still, a lower rate than training's leaves less noise in a unit vector.
# A subspace needs the whole rate to get away from its random start.
_SPHERE_RATE_SHARE = 0.25


def inference_settings(
    stored: dict[str, Any], device: torch.device, epochs: int | None, threads: int | None
) -> Settings:
    """A run's own settings, for this machine."""
    settings = from_stored(stored)
    settings.engine, settings.device = "auto", str(device)
    settings.train.epochs = settings.train.epochs if epochs is None else epochs
    settings.train.threads = allowed_cpus() if threads is None else threads
    check(settings.train)
    return settings


def fit_documents(
    bags: Bags,
    tables: dict[str, ManifoldEmbedding],
    geometry: Geometry,
    vocabulary: Vocabulary,
    settings: Settings,
) -> Tensor:
    """`(n, d, r2)` points; zeros for a text with no known word. `tables` holds the word tables."""
    manifold, device = geometry.documents, torch.device(settings.device)
    assert manifold is not None
    if len(bags.tokens) == 0:
        return torch.zeros(len(bags.lengths), manifold.dim, manifold.rank, device=device)
    keys = torch.tensor([_key(bags.tokens[a:b]) for a, b in pairwise(bags.offsets.tolist())])
    documents = _starting_points(manifold, keys + settings.seed).to(device)
    # The kernels take float32; a table that is so already is not copied.
    tables = {
        name: ManifoldEmbedding(geometry.words, table.points.float())
        for name, table in tables.items()
    }
    objective = Objective.of(settings.model)
    problem = Problem(
        tables | {"documents": documents},
        geometry.similarity,
        objective,
        settings,
        frozen_words=True,
    )
    train = settings.train
    # The batch is as large as it was in training, so that a step means the same.
    engine = choose_engine(settings, geometry)[0](
        problem, expected_centres(vocabulary.counts, train.subsample)
    )
    sampler = Sampler(bags, vocabulary.counts, train, settings.seed, device, keys=keys)
    epochs = train.epochs or 1
    share = _SPHERE_RATE_SHARE if isinstance(manifold, Sphere | LongMatrix) else 1
    first_rate = settings.optimizer.lr * share

    def fit(first: int, last: int) -> None:
        for epoch in range(epochs):
            batch = sampler.draw(sampler.whole_documents(epoch, first, last))
            if not objective.joint:  # the window then has no bearing on the document
                batch.before.zero_()
                batch.after.zero_()
            rate = falling_rate(first_rate, (epoch + 0.5) / epochs)
            engine.train(batch, rate, rate)

    # A batched engine's steps depend on the batch, so on the CPU it takes one text at a time.
    size = engine.chunk_tokens if engine.lock_free or device.type != "cpu" else 1
    marks = np.searchsorted(bags.offsets, np.arange(0, len(bags.tokens) + size, size))
    with Workers(engine, lambda _: None) as workers:
        for first, last in pairwise(np.unique(marks.clip(max=len(keys))).tolist()):
            workers.submit(fit, first, last)
        workers.wait()
    finish(engine)
    empty = torch.from_numpy(bags.lengths == 0).to(device)
    return documents.points.masked_fill(empty[:, None, None], 0)


def _key(tokens: np.ndarray) -> int:
    digest = hashlib.blake2b(tokens.astype("<i4").tobytes(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


def _starting_points(manifold: MatrixManifold, keys: Tensor) -> ManifoldEmbedding:
    parts = (keyed_noise(some, manifold.dim * manifold.rank) for some in keys.split(4096))
    flat = torch.cat([manifold.start_from(noise).float() for noise in parts])
    return ManifoldEmbedding(manifold, manifold.unflatten(flat))

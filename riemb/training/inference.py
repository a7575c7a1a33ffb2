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

from riemb.engines.choice import choose_engine
from riemb.engines.engine import Engine
from riemb.engines.problem import Execution, Problem
from riemb.engines.recipe import Recipe
from riemb.geometry import ManifoldEmbedding
from riemb.sampling.batches import Batch, Windows
from riemb.sampling.keyed import keyed_table
from riemb.sampling.windows import Sampler, SamplingTables
from riemb.text.bags import Bags
from riemb.training.loop import decayed_lr, finish
from riemb.training.threads import Threads

# With the words frozen, a lower learning rate than training's leaves less noise in a unit vector.
# A subspace needs the whole learning rate to get away from its random start.
_SPHERE_LR_SHARE = 0.25
_FEW_TOKENS = 1 << 15  # over all epochs


def fit_documents(
    texts: Bags,
    points: dict[str, Tensor],
    sampling: SamplingTables,
    recipe: Recipe,
    execution: Execution,
    epochs: int,
    seed: int,
) -> Tensor:
    """`(n, d, r2)` points; zeros for a text with no known word. `points` has the word tables."""
    manifold, device = recipe.manifold(recipe.contexts[-1]), execution.device
    if len(texts.tokens) == 0:
        return torch.zeros(len(texts.lengths), manifold.dim, manifold.rank, device=device)
    keys = torch.tensor([_key(texts.tokens[a:b]) for a, b in pairwise(texts.offsets.tolist())])
    documents = keyed_table(manifold, keys + seed).to(device)
    choice = choose_engine("auto", recipe, device)
    if execution.on_gpu:
        choice.warn()
    assert isinstance(recipe.sampling, Windows)
    compiled = choice.engine.compiled
    sampler = Sampler(texts, sampling, recipe.sampling, seed, device, keys=keys, compiled=compiled)
    is_unit_vector = manifold.has_vectors and manifold.fused_step == "unit_norm"
    first_lr = recipe.optimizer.lr * (_SPHERE_LR_SHARE if is_unit_vector else 1)
    lrs = [decayed_lr(first_lr, (epoch + 0.5) / epochs) for epoch in range(epochs)]

    def engine_for(rows: Tensor | slice) -> Any:
        # The kernels take float32; a table that is so already is not copied.
        tables = {
            t.name: documents
            if t.learns
            else ManifoldEmbedding(t.manifold, points[t.name][rows].float())
            for t in recipe.tables
        }
        return choice.engine(Problem(recipe, tables, execution))

    if choice.engine.lock_free and epochs * len(texts.tokens) <= _FEW_TOKENS:
        # One call, over only the rows that it meets, so that the vocabulary's size does not matter.
        batch, numbers = sampler.draw_epochs(epochs)
        met = torch.cat([batch.tokens[:, None], batch.negatives], 1)
        rows, places = met.unique(return_inverse=True)
        engine = engine_for(rows)
        batch = batch._replace(tokens=places[:, 0], negatives=places[:, 1:])
        engine.train_at(_needed(batch, recipe), np.array(lrs)[numbers.numpy()])
    else:
        engine = engine_for(slice(None))
        _fit_in_parts(engine, sampler, texts, lrs)
    finish(engine)
    empty = torch.from_numpy(texts.lengths == 0).to(device)
    return documents.points.masked_fill(empty[:, None, None], 0)


def _fit_in_parts(engine: Engine, sampler: Sampler, texts: Bags, lrs: list[float]) -> None:
    def fit(first: int, last: int) -> None:
        for epoch, lr in enumerate(lrs):
            batch = sampler.draw(sampler.whole_documents(epoch, first, last))
            engine.train(_needed(batch, engine.problem.recipe), lr, lr)

    # The torch engine's steps depend on the batch, so on the CPU it takes one text at a time.
    size = engine.chunk_tokens if engine.compiled or engine.problem.execution.on_gpu else 1
    marks = np.searchsorted(texts.offsets, np.arange(0, len(texts.tokens) + size, size))
    with Threads(engine, lambda _: None) as threads:
        for first, last in pairwise(np.unique(marks.clip(max=len(texts.lengths))).tolist()):
            threads.submit(fit, first, last)
        threads.wait()


def _needed(batch: Batch, recipe: Recipe) -> Batch:
    """Without the windows, if they have no bearing on the document."""
    if not (recipe.joint or recipe.pooled):
        batch.before.zero_()
        batch.after.zero_()
    return batch


def _key(tokens: np.ndarray) -> int:
    digest = hashlib.blake2b(tokens.astype("<i4").tobytes(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)

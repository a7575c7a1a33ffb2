"""The step of a pooled recipe whose rows are flat vectors under SGD, such as CBOW's.

A candidate's gradient is a multiple of the mean, and the gradient of each of the mean's rows is a
multiple of the mean's. So two norms serve all the clipping, and each row steps in one pass. On one
thread that trains `cbow` and `pv_dm` 1.2 times as fast as the general step does.
"""

from typing import Any

from riemb.engines.numba_engine.manifolds import clipped
from riemb.engines.numba_engine.simd.lanes import inlined
from riemb.engines.numba_engine.simd.matrices import Matrix, block, row_of
from riemb.engines.numba_engine.simd.products import blend, set_product, squared_norm
from riemb.engines.numba_engine.specialization import Specialization


def has_flat_mean(shape: Specialization) -> bool:
    tables = shape, shape.window, shape.document or shape.window
    is_plain = all(t.step == "flat" and t.rank == 1 and not t.from_pieces for t in tables)
    is_plain = is_plain and shape.optimizer == "sgd" and not shape.of_grams
    return is_plain and shape.pooled and shape.words_learn


def flat_mean_step(shape: Specialization) -> Any:
    height, count, with_documents = shape.height, shape.negatives + 1, bool(shape.document)

    @inlined
    def move(row: Matrix, times: float, way: Matrix, square: float, pace: Any) -> None:
        lr, clip = pace
        blend(row, 1, row, -times * clipped(lr, clip, times * times * square), way)

    @inlined
    def step(tables: Any, rows: Any, blocks: Any, weights: Matrix, pace: Any) -> None:
        """`weights` are the slopes of the candidates' products with the mean."""
        centres, contexts, _ = tables
        words, repeats, distinct = rows
        candidates, mean, shared, document = blocks
        set_product(shared, block(candidates, 0, 0, height, count), weights)
        of_mean, of_shared = squared_norm(mean), squared_norm(shared)
        for k in range(count):
            if weights[k] != 0:
                row = row_of(centres.points, words[k], height, 1, height)
                move(row, weights[k], mean, of_mean, pace)
        for at in range(distinct):
            row = row_of(contexts.points, words[count + at], height, 1, height)
            move(row, repeats[at], shared, of_shared, pace)
        if with_documents:
            move(document, 1.0, shared, of_shared, pace)

    return step

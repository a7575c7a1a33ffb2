"""Estimates a run's memory, so that one that cannot fit is refused before it starts."""

from riemb.engines.fusion import has_fused_step
from riemb.engines.problem import Execution
from riemb.engines.recipe import Recipe
from riemb.errors import NoRoomError
from riemb.runtime.devices import check_memory_for, usable_memory
from riemb.training.processes import Processes

# Copies of the gathered points that autograd and the optimizer hold at once.
_AUTOGRAD_COPIES = 6
_MOST_MOVED_BYTES = 1 << 30


def estimate(
    recipe: Recipe,
    execution: Execution,
    engine: str,
    counts: dict[str, int],
    tokens: int,
    workers: int = 1,
    all_workers: int = 1,
) -> dict[str, int]:
    """The bytes on the device for each purpose, without the corpus. `counts` are the rows'.

    Each of the device's `workers` has all the words, and its share of the documents.
    """
    counts = counts | {"documents": -(-counts.get("documents", 0) // all_workers)}
    rows = {table.name: workers * counts[table.rows] for table in recipe.tables}
    width = {table.name: 4 * table.manifold.dim * table.manifold.rank for table in recipe.tables}
    tables = sum(rows[name] * width[name] for name in rows)
    needs = {"tables": tables}
    if execution.on_gpu:
        largest = max(rows[name] * width[name] for name in rows) // workers
        check_memory_for(largest, "drawing a table's first points in main memory")
    if recipe.optimizer.name == "adam":
        needs["Adam's state"] = tables + 12 * sum(rows.values())
    if recipe.optimizer.name in ("adagrad", "rmsprop"):
        needs["the optimizer's state"] = 4 * sum(rows.values())
    if all_workers > 1:
        # The shared points, and at most two sets of moves or points for each worker.
        words = sum(counts[t.rows] * width[t.name] for t in recipe.tables if t.rows != "documents")
        needs["merging"] = words + 2 * workers * min(words, _MOST_MOVED_BYTES)
    if engine != "numba" or not has_fused_step(recipe):
        negatives = recipe.sampling.negatives
        chunk = min(execution.chunk_tokens(negatives, execution.batch_size), tokens)
        needs["sampling"] = chunk * 8 * (12 + 5 * negatives)
        gathered = (1 + negatives) * width[recipe.candidates.table]
        gathered += 2 * recipe.sampling.reach * width[recipe.window.table]
        gathered += width[recipe.document.table] if recipe.document else 0
        autograd = min(execution.batch_size, tokens) * gathered * _AUTOGRAD_COPIES
        needs["gradients"] = tables + 5 * sum(rows.values()) if engine != "torch" else autograd
    return needs


def check_memory(needs: dict[str, int], execution: Execution, processes: Processes) -> float:
    """Raise a MemoryError if the run cannot fit; else give the bytes that are left for its data."""
    # Each process has a GPU of its own, but those of one node share its main memory.
    sharing = 1 if execution.on_gpu else processes.local_size
    total, free = sum(needs.values()), usable_memory(execution.device) / sharing
    if total > free:
        parts = ", ".join(f"{purpose} {size / 1e9:.1f}" for purpose, size in needs.items())
        raise NoRoomError(
            f"this run needs about {total / 1e9:.1f} GB on {execution.device} ({parts}), and "
            f"{free / 1e9:.1f} GB can be used. Lower model.dim, the ranks or train.batch_size, or "
            "raise data.min_count"
        )
    return free - total

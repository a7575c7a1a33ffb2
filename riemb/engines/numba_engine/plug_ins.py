"""The parts that one specialization's kernel is put together from."""

from functools import cache, partial
from types import ModuleType
from typing import Any, NamedTuple

from riemb.engines.numba_engine.contexts import context_kernels
from riemb.engines.numba_engine.rows import RowKernels, row_kernels
from riemb.engines.numba_engine.specialization import Specialization


class PlugIns(NamedTuple):
    """Three of `rows.py`, and two of `contexts.py`."""

    candidate_rows: Any
    window_rows: Any
    document_rows: Any
    window: Any
    document: Any


@cache
def plug_ins(shape: Specialization) -> PlugIns:
    kinds = shape.window, shape.document or shape.window

    @cache
    def rows(step: str, rank: int, from_pieces: bool) -> RowKernels:
        return row_kernels(step, shape.height, rank, shape.optimizer, from_pieces)

    parts: list[Any] = [rows(shape.step, shape.rank, shape.from_pieces)]
    parts += (rows(kind.step, kind.rank, kind.from_pieces) for kind in kinds)
    parts += map(cache(partial(context_kernels, shape)), kinds)
    return PlugIns._make(map(cache(_namespace), parts))


def _namespace(parts: Any) -> Any:
    """numba looks a module's attributes up while it compiles, but not a named tuple's."""
    module = ModuleType(type(parts).__name__)
    vars(module).update(parts._asdict())
    return module

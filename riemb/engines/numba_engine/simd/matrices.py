"""`Matrix`: a pointer whose shape and strides are part of its numba type.

Every loop over a matrix therefore has constant bounds, and views cost nothing. Entries are
float32 or `Lanes`. `m.rows` and `m.columns` are compile-time constants, `m[i, j]` reads and
writes an entry, and `m.T` is the transposed view. Nothing checks bounds.
"""

import operator
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    type_callable,
)

from riemb.engines.numba_engine.simd.lanes import INT32, LANES, VECTOR, WIDTH, as_vector

Matrix: TypeAlias = Any

INT64 = ir.IntType(64)
_POINTER = ir.FloatType().as_pointer()
CACHE_LINE_FLOATS = 16
# Beyond this the hardware's own prefetcher has taken over.
_MOST_PREFETCHED_FLOATS = 512

with_constants = intrinsic(prefer_literal=True)


@dataclass(frozen=True)
class Layout:
    """Strides count float32 values."""

    rows: int
    columns: int
    row_stride: int
    column_stride: int
    of_lanes: bool = False

    @property
    def transposed(self) -> "Layout":
        return Layout(self.columns, self.rows, self.column_stride, self.row_stride, self.of_lanes)


class MatrixType(types.Type):
    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        super().__init__(f"Matrix({layout})")


@register_model(MatrixType)
class _MatrixModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _POINTER)


def padded(length: int) -> int:
    """The length rounded up to whole cache lines."""
    return -(-length // CACHE_LINE_FLOATS) * CACHE_LINE_FLOATS


def address(builder: Any, pointer: Any, layout: Layout, row: Any, column: Any) -> Any:
    """The address of an entry; the indices are Python or LLVM integers."""
    row, column = (INT64(at) if isinstance(at, int) else at for at in (row, column))
    down = builder.mul(row, INT64(layout.row_stride))
    across = builder.mul(column, INT64(layout.column_stride))
    entry = builder.gep(pointer, [builder.add(down, across)], inbounds=True)
    return builder.bitcast(entry, VECTOR.as_pointer()) if layout.of_lanes else entry


def store_entry(
    context: Any, builder: Any, entry: Any, layout: Layout, value: Any, kind: Any
) -> None:
    if layout.of_lanes:
        builder.store(as_vector(context, builder, value, kind), entry, align=4)
    else:
        builder.store(context.cast(builder, value, kind, types.float32), entry)


@infer_getattr
class _MatrixAttributes(AttributeTemplate):
    key = MatrixType

    def generic_resolve(self, matrix: MatrixType, name: str) -> Any:
        if name in ("rows", "columns"):
            return types.IntegerLiteral(getattr(matrix.layout, name))
        return MatrixType(matrix.layout.transposed) if name == "T" else None


@lower_getattr_generic(MatrixType)
def _lower_attribute(context: Any, builder: Any, matrix: MatrixType, value: Any, name: str) -> Any:
    return value if name == "T" else INT64(getattr(matrix.layout, name))


@type_callable(operator.getitem)
def _type_read(context: Any) -> Any:
    def typer(matrix, index):  # type: ignore[no-untyped-def]  # numba compares the bare signature
        if isinstance(matrix, MatrixType):
            return LANES if matrix.layout.of_lanes else types.float32
        return None

    return typer


@type_callable(operator.setitem)
def _type_write(context: Any) -> Any:
    def typer(matrix, index, value):  # type: ignore[no-untyped-def]
        return types.none if isinstance(matrix, MatrixType) else None

    return typer


def _indexed(builder: Any, signature: Any, values: Any) -> Any:
    """The address for `m[i, j]`, or for `m[i]` in the first column."""
    matrix, index = signature.args[:2]
    is_pair = isinstance(index, types.BaseTuple)
    at = cgutils.unpack_tuple(builder, values[1]) if is_pair else (values[1], 0)
    return address(builder, values[0], matrix.layout, *at)


@lower_builtin(operator.getitem, MatrixType, types.Any)
def _lower_read(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_indexed(builder, signature, values), align=4)


@lower_builtin(operator.setitem, MatrixType, types.Any, types.Any)
def _lower_write(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    entry = _indexed(builder, signature, values)
    store_entry(context, builder, entry, signature.args[0].layout, values[2], signature.args[2])
    return context.get_dummy_value()


def _are_constants(*kinds: Any) -> bool:
    return all(isinstance(kind, types.IntegerLiteral) for kind in kinds)


def _local(of_lanes: bool) -> Any:
    """An intrinsic for a small zeroed matrix on the stack. It must not outlive its function."""

    @with_constants
    def allocate(typing: Any, rows: Any, columns: Any) -> Any:
        if not _are_constants(rows, columns):
            return None
        height, width = rows.literal_value, columns.literal_value
        size = WIDTH if of_lanes else 1

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            floats = height * width * size
            with builder.goto_entry_block():
                memory = builder.alloca(ir.ArrayType(ir.FloatType(), floats))
            memory.align = 4 * WIDTH
            cgutils.memset(builder, memory, INT64(4 * floats), 0)
            return builder.bitcast(memory, _POINTER)

        return MatrixType(Layout(height, width, size, height * size, of_lanes))(
            rows, columns
        ), lower

    return allocate


local_floats = _local(of_lanes=False)
local_lanes = _local(of_lanes=True)


@with_constants
def row_of(typing: Any, array: Any, index: Any, rows: Any, columns: Any, stride: Any) -> Any:
    """Row `index` of a C-contiguous 2-D float32 array, as a column-major matrix."""
    if not _are_constants(rows, columns, stride):
        return None
    layout = Layout(rows.literal_value, columns.literal_value, 1, stride.literal_value)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.make_array(array)(context, builder, values[0]).data
        offset = builder.mul(values[1], INT64(layout.columns * layout.column_stride))
        return builder.gep(data, [offset], inbounds=True)

    return MatrixType(layout)(array, types.int64, rows, columns, stride), lower


@with_constants
def block(typing: Any, matrix: Any, row: Any, column: Any, rows: Any, columns: Any) -> Any:
    """The `rows × columns` view whose first entry is `matrix[row, column]`."""
    if not _are_constants(rows, columns):
        return None
    layout = replace(matrix.layout, rows=rows.literal_value, columns=columns.literal_value)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(address(builder, values[0], matrix.layout, *values[1:3]), _POINTER)

    return MatrixType(layout)(matrix, types.int64, types.int64, rows, columns), lower


@with_constants
def reshaped(typing: Any, column: Any, start: Any, rows: Any, columns: Any) -> Any:
    """A column's entries from `start` on, as the rows of a `rows × columns` view."""
    if not _are_constants(rows, columns):
        return None
    height, width, stride = rows.literal_value, columns.literal_value, column.layout.row_stride
    layout = Layout(height, width, width * stride, stride, column.layout.of_lanes)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.bitcast(address(builder, values[0], column.layout, values[1], 0), _POINTER)

    return MatrixType(layout)(column, types.int64, rows, columns), lower


@intrinsic
def lane_of(typing: Any, matrix: Any, lane: Any) -> Any:
    """One lane of a matrix of lanes, as a matrix of floats."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.gep(values[0], [values[1]], inbounds=True)

    return MatrixType(replace(matrix.layout, of_lanes=False))(matrix, types.int64), lower


@intrinsic
def lanes_at(typing: Any, matrix: Any, row: Any) -> Any:
    """Eight consecutive floats of the first column, as lanes."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        entry = address(builder, values[0], matrix.layout, values[1], 0)
        return builder.load(builder.bitcast(entry, VECTOR.as_pointer()), align=4)

    return LANES(matrix, types.int64), lower


@intrinsic
def prefetch(typing: Any, matrix: Any) -> Any:
    """Start loading a contiguous matrix into the cache."""
    floats = min(matrix.layout.rows * matrix.layout.columns, _MOST_PREFETCHED_FLOATS)
    # A long row goes to the second cache, which can wait for more lines at once than the first.
    locality = 3 if 1 < floats <= 8 * CACHE_LINE_FLOATS else 2

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [_POINTER, INT32, INT32, INT32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for offset in sorted({*range(0, floats, CACHE_LINE_FLOATS), floats - 1}):
            entry = builder.gep(values[0], [INT64(offset)])
            builder.call(function, [entry, INT32(0), INT32(locality), INT32(1)])
        return context.get_dummy_value()

    return types.none(matrix), lower

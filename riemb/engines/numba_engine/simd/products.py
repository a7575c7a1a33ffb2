"""SIMD linear algebra on tall matrices with contiguous columns, emitted as LLVM IR.

Each operation walks down its columns once, a register at a time, and keeps its sums and
coefficients in registers.
"""

from collections.abc import Callable
from itertools import combinations_with_replacement, product
from typing import Any, NamedTuple

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from riemb.engines.numba_engine.simd.lanes import WIDTH, as_vector, call_llvm, shuffle, sum_lanes
from riemb.engines.numba_engine.simd.matrices import INT64, address, store_entry

# An FMA takes four cycles and two can start in each, so few sums would leave the units idle.
_LEAST_SUMS = 6
# A loop's body should outweigh its counter.
_LEAST_OPERATIONS = 24


class _Registers(NamedTuple):
    """The target CPU's vector registers."""

    width: int  # in floats
    most_sums: int  # that fit in them beside their operands

    @classmethod
    def of(cls, context: Any) -> "_Registers":
        """AVX-512 has 32 of sixteen floats; LLVM fits AVX2's 16 of eight to any other CPU."""
        _, _, features = context.codegen().magic_tuple()
        return cls(16, 24) if "+avx512vl" in features else cls(WIDTH, 12)

    @property
    def zero(self) -> Any:
        return ir.Constant(ir.VectorType(ir.FloatType(), self.width), None)


class _Slice:
    """Up to a register's width of consecutive rows of some columns."""

    def __init__(self, builder: Any, start: Any, length: int, width: int) -> None:
        self._builder = builder
        self._start = start
        self._length = length
        self._width = width
        self._loaded: dict[int, Any] = {}

    def load(self, column: Any) -> Any:
        if id(column) not in self._loaded:
            vector = self._builder.load(self._pointer(column), align=4)
            if self._length < self._width:
                picks = [min(lane, self._length) for lane in range(self._width)]
                vector = shuffle(self._builder, vector, ir.Constant(vector.type, None), picks)
            self._loaded[id(column)] = vector
        return self._loaded[id(column)]

    def store(self, column: Any, vector: Any) -> None:
        if self._length < self._width:
            vector = shuffle(self._builder, vector, vector, list(range(self._length)))
        self._builder.store(vector, self._pointer(column), align=4)

    def _pointer(self, column: Any) -> Any:
        entry = self._builder.gep(column, [self._start], inbounds=True)
        return self._builder.bitcast(
            entry, ir.VectorType(ir.FloatType(), self._length).as_pointer()
        )


def _walk(
    builder: Any, width: int, rows: int, visit: Callable[[_Slice, int], None], ways: int = 1
) -> None:
    """Visit all slices of `rows` rows; consecutive slices take turns among `ways` ways."""
    stride = ways * width
    if rows >= stride:
        before = builder.block
        body = builder.append_basic_block()
        after = builder.append_basic_block()
        builder.branch(body)
        builder.position_at_end(body)
        first = builder.phi(INT64)
        for way in range(ways):
            visit(_Slice(builder, builder.add(first, INT64(way * width)), width, width), way)
        following = builder.add(first, INT64(stride))
        first.add_incoming(INT64(0), before)
        first.add_incoming(following, body)
        more = builder.icmp_signed("<", following, INT64(rows - rows % stride))
        _keep_rolled(builder, builder.cbranch(more, body, after))
        builder.position_at_end(after)
    for way, start in enumerate(range(rows - rows % stride, rows, width)):
        visit(_Slice(builder, INT64(start), min(width, rows - start), width), way)


def _keep_rolled(builder: Any, branch: Any) -> None:
    """Forbid unrolling: LLVM would carry whole columns between operations, and spill them."""
    module = builder.module
    option = module.add_metadata([ir.MetaDataString(module, "llvm.loop.unroll.disable")])
    # A loop's metadata must name itself first, which `add_metadata` cannot express.
    loop = ir.MDValue(module, [option], name=str(len(module.metadata)))
    loop.operands = (loop, option)
    branch.set_metadata("llvm.loop", loop)


def _columns(builder: Any, pointer: Any, matrix: Any) -> list[Any]:
    layout = matrix.layout
    assert layout.row_stride == 1, layout
    return [address(builder, pointer, layout, 0, column) for column in range(layout.columns)]


def _dot_products(
    context: Any, builder: Any, rows: int, sums: list[list[tuple[Any, Any]]]
) -> list[Any]:
    """For each list of column pairs, the sum of their dot products."""
    registers = _Registers.of(context)
    ways = min(4, -(-_LEAST_SUMS // len(sums)))
    slots = [
        [cgutils.alloca_once_value(builder, registers.zero) for _ in sums] for _ in range(ways)
    ]

    def visit(piece: _Slice, way: int) -> None:
        for slot, pairs in zip(slots[way], sums, strict=True):
            value = builder.load(slot)
            for a, b in pairs:
                value = call_llvm(builder, "fmuladd", piece.load(a), piece.load(b), value)
            builder.store(value, slot)

    _walk(builder, registers.width, rows, visit, ways)
    vectors = [builder.load(slot) for slot in slots[0]]
    for others in slots[1:]:
        vectors = [builder.fadd(a, builder.load(b)) for a, b in zip(vectors, others, strict=True)]
    return sum_lanes(builder, vectors)


def _combine(
    context: Any, builder: Any, rows: int, results: list[tuple[Any, list[tuple[Any, Any]]]]
) -> None:
    """Set each result column to Σ coefficient · column. A coefficient of None is 1."""
    registers = _Registers.of(context)

    def widened(coefficient: Any) -> Any:
        if coefficient is None:
            return None
        return shuffle(builder, coefficient, coefficient, [0] * registers.width)

    results = [(out, [(widened(c), column) for c, column in terms]) for out, terms in results]

    def visit(piece: _Slice, way: int) -> None:
        vectors = []
        for _, terms in results:
            value = None
            for coefficient, column in terms:
                if coefficient is None:
                    value = piece.load(column)
                elif value is None:
                    value = builder.fmul(coefficient, piece.load(column))
                else:
                    value = call_llvm(builder, "fmuladd", coefficient, piece.load(column), value)
            vectors.append(registers.zero if value is None else value)
        # Stores come last, so a result may overwrite an operand.
        for (column, _), vector in zip(results, vectors, strict=True):
            piece.store(column, vector)

    operations = sum(max(1, len(terms)) for _, terms in results)
    _walk(builder, registers.width, rows, visit, min(6, -(-_LEAST_OPERATIONS // operations)))


def _even_parts(count: int, most: int) -> list[range]:
    parts = -(-count // most)
    return [range(count * part // parts, count * (part + 1) // parts) for part in range(parts)]


def _store_dot_products(
    context: Any,
    builder: Any,
    rows: int,
    out: tuple[Any, Any],
    pairs: dict[tuple[int, int], tuple[Any, Any]],
) -> None:
    """Set the given entries of `out`, a pointer and its layout, to their columns' dot products."""
    pointer, layout = out
    sums = _dot_products(context, builder, rows, [[pair] for pair in pairs.values()])
    for at, value in zip(pairs, sums, strict=True):
        entry = address(builder, pointer, layout, *at)
        store_entry(context, builder, entry, layout, value, types.float32)


def _gram(bordered: bool) -> Any:
    @intrinsic
    def function(typing: Any, out: Any, a: Any, b: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            left, right = _columns(builder, values[1], a), _columns(builder, values[2], b)
            left += right if bordered else []
            # One register's worth of sums is added up most cheaply.
            most = min(_Registers.of(context).most_sums, 16)
            for across in _even_parts(len(right), 4):
                for down in _even_parts(len(left), most // len(across)):
                    tile = {(i, j): (left[i], right[j]) for i, j in product(down, across)}
                    _store_dot_products(
                        context, builder, a.layout.rows, (values[0], out.layout), tile
                    )
            return context.get_dummy_value()

        return types.none(out, a, b), lower

    return function


# out = aᵀb, and out = [a b]ᵀb. If `out` holds lanes, every lane gets the value.
gram = _gram(bordered=False)
bordered_gram = _gram(bordered=True)


@intrinsic
def upper_gram(typing: Any, out: Any, a: Any) -> Any:
    """out = aᵀa, on and above the diagonal."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        columns = _columns(builder, values[1], a)
        upper = list(combinations_with_replacement(range(len(columns)), 2))
        for part in _even_parts(len(upper), _Registers.of(context).most_sums):
            tile = {(i, j): (columns[i], columns[j]) for i, j in (upper[at] for at in part)}
            _store_dot_products(context, builder, a.layout.rows, (values[0], out.layout), tile)
        return context.get_dummy_value()

    return types.none(out, a), lower


@intrinsic
def three_grams(typing: Any, aa: Any, ab: Any, bb: Any, a: Any, b: Any) -> Any:
    """aᵀa, aᵀb and bᵀb; the first and the last on and above the diagonal."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right = _columns(builder, values[3], a), _columns(builder, values[4], b)
        entries = [
            (address(builder, values[out], aa.layout, i, j), (first[i], second[j]))
            for out, (first, second) in enumerate([(left, left), (left, right), (right, right)])
            for i, j in product(range(len(left)), repeat=2)
            if i <= j or first is not second
        ]
        for part in _even_parts(len(entries), _Registers.of(context).most_sums):
            sums = _dot_products(context, builder, a.layout.rows, [[entries[at][1]] for at in part])
            for at, value in zip(part, sums, strict=True):
                builder.store(value, entries[at][0])
        return context.get_dummy_value()

    return types.none(aa, ab, bb, a, b), lower


@intrinsic
def recombine(typing: Any, a: Any, of_a: Any, b: Any, of_b: Any) -> Any:
    """a = a · of_a + b · of_b, for an `of_b` that is 0 below the diagonal."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        def terms(side: int, j: int) -> list[tuple[Any, Any]]:
            entries = (address(builder, values[side + 1], of_a.layout, i, j) for i in range(rank))
            weights = (as_vector(context, builder, builder.load(e), types.float32) for e in entries)
            return list(zip(weights, columns[side], strict=True))

        columns = {0: _columns(builder, values[0], a), 2: _columns(builder, values[2], b)}
        rank = a.layout.columns
        results = [(columns[0][j], terms(0, j) + terms(2, j)[: j + 1]) for j in range(rank)]
        _combine(context, builder, a.layout.rows, results)
        return context.get_dummy_value()

    return types.none(a, of_a, b, of_b), lower


@intrinsic
def inner_products(typing: Any, a: Any, b: Any) -> Any:
    """⟨a,a⟩, ⟨a,b⟩ and ⟨b,b⟩ in the Frobenius inner product."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        left, right = _columns(builder, values[0], a), _columns(builder, values[1], b)
        sides = (left, left), (left, right), (right, right)
        sums = _dot_products(
            context, builder, a.layout.rows, [list(zip(*two, strict=True)) for two in sides]
        )
        return context.make_tuple(builder, signature.return_type, sums)

    return types.UniTuple(types.float32, 3)(a, b), lower


@intrinsic
def squared_norm(typing: Any, a: Any) -> Any:
    """‖a‖²_F."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = [(column, column) for column in _columns(builder, values[0], a)]
        return _dot_products(context, builder, a.layout.rows, [pairs])[0]

    return types.float32(a), lower


def _matrix_product(adds: bool) -> Any:
    @intrinsic
    def function(typing: Any, out: Any, a: Any, weights: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            def weight(i: int, j: int) -> Any:
                number = builder.load(address(builder, values[2], weights.layout, i, j))
                return as_vector(context, builder, number, types.float32)

            operands = _columns(builder, values[1], a)
            results = []
            for j, column in enumerate(_columns(builder, values[0], out)):
                terms = [(weight(i, j), operand) for i, operand in enumerate(operands)]
                if weights.layout.rows > len(operands):
                    terms.insert(0, (weight(len(operands), j), column))
                results.append((column, [(None, column), *terms] if adds else terms))
            _combine(context, builder, a.layout.rows, results)
            return context.get_dummy_value()

        return types.none(out, a, weights), lower

    return function


# out = a · weights, and out += a · weights, over a's rows; `weights` is a small matrix.
# If it has a row more than `a` has columns, that row weighs the columns of `out` itself.
set_product = _matrix_product(adds=False)
add_product = _matrix_product(adds=True)


@intrinsic
def blend(typing: Any, out: Any, alpha: Any, a: Any, beta: Any, b: Any) -> Any:
    """out = alpha · a + beta · b."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        first, second = (as_vector(context, builder, values[i], signature.args[i]) for i in (1, 3))
        columns = (_columns(builder, values[i], signature.args[i]) for i in (0, 2, 4))
        results = [(z, [(first, x), (second, y)]) for z, x, y in zip(*columns, strict=True)]
        _combine(context, builder, out.layout.rows, results)
        return context.get_dummy_value()

    return types.none(out, alpha, a, beta, b), lower


@intrinsic
def copy(typing: Any, out: Any, a: Any) -> Any:
    """out = a, over out's rows."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(_columns(builder, values[0], out), _columns(builder, values[1], a), strict=True)
        _combine(context, builder, out.layout.rows, [(z, [(None, x)]) for z, x in pairs])
        return context.get_dummy_value()

    return types.none(out, a), lower


@intrinsic
def clear(typing: Any, out: Any) -> Any:
    """out = 0."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        _combine(
            context, builder, out.layout.rows, [(z, []) for z in _columns(builder, values[0], out)]
        )
        return context.get_dummy_value()

    return types.none(out), lower

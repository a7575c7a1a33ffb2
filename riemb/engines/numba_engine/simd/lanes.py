"""`Lanes`: eight float32 values in one SIMD register, as a numba type.

Functions on them are written like scalar code and run on eight word pairs at once.
Arithmetic mixes lanes with numbers, and a comparison gives 1.0 or 0.0 in each lane. The
operations are plain LLVM vector instructions, which LLVM fits to whatever CPU it targets.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Lanes: TypeAlias = Any

WIDTH = 8
VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
INT32 = ir.IntType(32)

# For helpers of the kernel. Without reference counts and wrappers they compile much faster.
inlined = njit(
    forceinline=True,
    error_model="numpy",
    fastmath={"contract"},
    _nrt=False,
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
)


@inlined
def skip(*_: Any) -> None:
    """In place of a part that has nothing to do."""


class LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


LANES = LanesType()


@register_model(LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, VECTOR)


def shuffle(builder: Any, first: Any, second: Any, picks: list[int]) -> Any:
    mask = ir.Constant(ir.VectorType(INT32, len(picks)), picks)
    return builder.shuffle_vector(first, second, mask)


def as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    """Lanes as they are; a number in every lane."""
    if kind == LANES:
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(ir.Constant(VECTOR, None), number, INT32(0))
    return shuffle(builder, first, first, [0] * WIDTH)


def call_llvm(builder: Any, name: str, *vectors: Any) -> Any:
    kind = vectors[0].type
    signature = ir.FunctionType(kind, [kind] * len(vectors))
    name = f"llvm.{name}.v{kind.count}f32"
    function = cgutils.get_or_insert_function(builder.module, signature, name)
    return builder.call(function, vectors)


def sum_lanes(builder: Any, vectors: list[Any]) -> list[Any]:
    """The sum of each vector's lanes.

    Each round halves every vector's partial sums, and packs those of two vectors into one register.
    """
    width = vectors[0].type.count
    if len(vectors) > width:
        return sum_lanes(builder, vectors[:width]) + sum_lanes(builder, vectors[width:])
    places, half = [0] * len(vectors), width // 2
    for round_ in range(width.bit_length() - 1):
        low = [lane if not lane & half else width + lane for lane in range(width)]
        high = [pick ^ half for pick in low]
        pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]], strict=False)
        vectors = [
            builder.fadd(*(shuffle(builder, a, b, p) for p in (low, high))) for a, b in pairs
        ]
        places = [place + half * (at >> round_ & 1) for at, place in enumerate(places)]
        half //= 2
    return [builder.extract_element(vectors[0], INT32(place)) for place in places]


def _define_operator(function: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    @type_callable(function)
    def _(context: Any) -> Any:
        def typer(a, b):  # type: ignore[no-untyped-def]  # numba compares the bare signature
            fits = all(kind == LANES or isinstance(kind, types.Number) for kind in (a, b))
            return LANES if fits and LANES in (a, b) else None

        return typer

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(as_vector(context, builder, *pair) for pair in pairs))

    for kinds in (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType):
        lower_builtin(function, *kinds)(lower)


def _arithmetic(instruction: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


def _greater(builder: Any, a: Any, b: Any) -> Any:
    one, zero = (ir.Constant(VECTOR, [value] * WIDTH) for value in (1.0, 0.0))
    return builder.select(builder.fcmp_ordered(">", a, b), one, zero)


for _function, _emit in {
    operator.add: _arithmetic("fadd"),
    operator.iadd: _arithmetic("fadd"),
    operator.sub: _arithmetic("fsub"),
    operator.isub: _arithmetic("fsub"),
    operator.mul: _arithmetic("fmul"),
    operator.imul: _arithmetic("fmul"),
    operator.truediv: _arithmetic("fdiv"),
    operator.gt: _greater,
}.items():
    _define_operator(_function, _emit)


def _lanewise(emit: Callable[[Any, Any], Any], result: Any = LANES) -> Any:
    """An intrinsic of one argument, which may be lanes or a number."""

    @intrinsic
    def function(typing: Any, value: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(builder, as_vector(context, builder, values[0], value))

        return result(value), lower

    return function


def _nonzero_bits(builder: Any, vector: Any) -> Any:
    flags = builder.fcmp_unordered("!=", vector, ir.Constant(VECTOR, None))
    return builder.zext(builder.bitcast(flags, ir.IntType(WIDTH)), ir.IntType(64))


spread = _lanewise(lambda builder, vector: vector)
sqrt = _lanewise(lambda builder, vector: call_llvm(builder, "sqrt", vector))
total = _lanewise(lambda builder, vector: sum_lanes(builder, [vector])[0], types.float32)
nonzero_bits = _lanewise(_nonzero_bits, types.int64)


@intrinsic
def maximum(typing: Any, a: Any, b: Any) -> Any:
    """The larger value in each lane. A NaN in `a` is kept, so that divergence shows."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        x, y = (as_vector(context, builder, *pair) for pair in zip(values, (a, b), strict=True))
        return builder.select(builder.fcmp_ordered(">", y, x), y, x)

    return LANES(a, b), lower


@intrinsic
def weighted(typing: Any, values: Any, weights: Any) -> Any:
    """values · weights, but 0 wherever the weight is, even if the value is NaN."""

    def lower(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        zero = ir.Constant(VECTOR, None)
        return builder.select(
            builder.fcmp_unordered("!=", given[1], zero), builder.fmul(*given), zero
        )

    return LANES(LANES, LANES), lower


@intrinsic
def either(typing: Any, a: Any, b: Any) -> Any:
    """The bitwise or: not zero in the lanes where `a` or `b` is not."""

    def lower(context: Any, builder: Any, signature: Any, given: Any) -> Any:
        bits = (builder.bitcast(vector, ir.VectorType(INT32, WIDTH)) for vector in given)
        return builder.bitcast(builder.or_(*bits), VECTOR)

    return LANES(LANES, LANES), lower


@intrinsic
def lowest_bit(typing: Any, bits: Any) -> Any:
    """The index of the lowest set bit."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return types.int64(types.int64), lower

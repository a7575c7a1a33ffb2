"""Emits a traced program as LLVM vector instructions, which work on eight pairs at once."""

import math
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from riemb.engines.numba_engine.simd.lanes import INT32, LANES, VECTOR, WIDTH, call_llvm, shuffle
from riemb.engines.numba_engine.simd.matrices import address
from riemb.engines.tracing.graph import Program

_MOST_SIDE_BY_SIDE = 4
_MANTISSA_BITS, _EXPONENT_BIAS = 23, 127
_BITS_OF_ROOT_HALF = 0x3F3504F3
# eˣ is a normal float32 between these.
_LEAST_EXPONENT, _GREATEST_EXPONENT = -87.0, 88.3
# log 2 in two parts, of which the first times a small whole number is exact.
_LOG_TWO_HEAD = 0.693359375
_LOG_TWO_TAIL = math.log(2) - _LOG_TWO_HEAD


def emitted(*programs: Program) -> Any:
    """An intrinsic `function(outputs, inputs, which)` that runs program number `which`.

    It reads its inputs from one matrix of lanes, row by row. It returns its first output, and
    writes the others to the other matrix.
    """

    @intrinsic
    def function(typing: Any, outputs: Any, inputs: Any, which: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            def entry(side: int, at: int) -> Any:
                layout = signature.args[side].layout
                return address(builder, values[side], layout, *divmod(at, layout.columns))

            result = cgutils.alloca_once(builder, VECTOR)
            done, *cases = (builder.append_basic_block() for _ in range(1 + len(programs)))
            switch = builder.switch(values[2], cases[-1])
            for number, (program, case) in enumerate(zip(programs, cases, strict=True)):
                switch.add_case(values[2].type(number), case)
                builder.position_at_end(case)
                given = [builder.load(entry(1, at), align=4) for at in range(program.inputs)]
                first, *others = program.run(given, _Primitives(builder).table())
                builder.store(first, result)
                for at, value in enumerate(others):
                    builder.store(value, entry(0, at), align=4)
                builder.branch(done)
            builder.position_at_end(done)
            return builder.load(result)

        return LANES(outputs, inputs, types.int64), lower

    return function


def emitted_for_many(program: Program, count: int) -> Any:
    """An intrinsic `function(firsts, outputs, inputs)` for `count` matrices, one below the other.

    It runs the program on several of them at once, in vectors that are so many times as wide.
    """

    @intrinsic
    def function(typing: Any, firsts: Any, outputs: Any, inputs: Any) -> Any:
        rows = program.inputs // inputs.layout.columns

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            def entry(side: int, k: int, at: int) -> Any:
                layout = signature.args[side].layout
                row, column = divmod(at, layout.columns)
                return address(
                    builder, values[side], layout, row + k * (rows if side else 1), column
                )

            for start in range(0, count, _MOST_SIDE_BY_SIDE):
                some = range(start, min(count, start + _MOST_SIDE_BY_SIDE))
                given = [
                    _joined(builder, [builder.load(entry(2, k, at), align=4) for k in some])
                    for at in range(program.inputs)
                ]
                found = program.run(given, _Primitives(builder, given[0].type.count).table())
                for (place, k), (at, value) in product(enumerate(some), enumerate(found)):
                    own = shuffle(
                        builder, value, value, list(range(place * WIDTH, (place + 1) * WIDTH))
                    )
                    builder.store(own, entry(1, k, at - 1) if at else entry(0, k, 0), align=4)
            return context.get_dummy_value()

        return types.none(firsts, outputs, inputs), lower

    return function


def _joined(builder: Any, vectors: list[Any]) -> Any:
    """End to end, with the last repeated up to a power of two."""
    while len(vectors) > 1:
        picks = list(range(2 * vectors[0].type.count))
        pairs = zip(vectors[::2], [*vectors[1::2], vectors[-1]], strict=False)
        vectors = [shuffle(builder, a, b, picks) for a, b in pairs]
    return vectors[0]


class _Primitives:
    """LLVM would compute exp and log one lane at a time, so those two are series here."""

    def __init__(self, builder: Any, width: int = WIDTH) -> None:
        self._builder = builder
        self._floats, self._integers = (
            ir.VectorType(kind, width) for kind in (ir.FloatType(), INT32)
        )
        self._add, self._sub, self._mul, self._div = (
            self._arithmetic(name) for name in ("fadd", "fsub", "fmul", "fdiv")
        )

    def table(self) -> dict[str, Callable[..., Any]]:
        builder = self._builder
        return {
            "constant": self._constant,
            **{"add": self._add, "sub": self._sub, "mul": self._mul, "div": self._div},
            **{name: self._call(name) for name in ("sqrt", "sin", "cos", "floor")},
            "abs": self._call("fabs"),
            "neg": builder.fneg,
            "exp": self._exp,
            "log": self._log,
            **{"gt": self._comparison(">"), "ge": self._comparison(">=")},
            "eq": self._comparison("=="),
            "where": lambda condition, a, b: builder.select(
                builder.fcmp_unordered("!=", condition, self._constant(0)), a, b
            ),
        }

    def _constant(self, value: float) -> Any:
        with np.errstate(over="ignore"):
            return ir.Constant(self._floats, [float(np.float32(value))] * self._floats.count)

    def _whole(self, value: int) -> Any:
        return ir.Constant(self._integers, [value] * self._integers.count)

    def _arithmetic(self, instruction: str) -> Callable[[Any, Any], Any]:
        return lambda a, b: getattr(self._builder, instruction)(a, b, flags=["contract"])

    def _call(self, name: str) -> Callable[[Any], Any]:
        return lambda x: call_llvm(self._builder, name, x)

    def _comparison(self, relation: str) -> Callable[[Any, Any], Any]:
        return lambda a, b: self._choose(a, relation, b, self._constant(1), self._constant(0))

    def _choose(self, a: Any, relation: str, b: Any, if_so: Any, if_not: Any) -> Any:
        return self._builder.select(self._builder.fcmp_ordered(relation, a, b), if_so, if_not)

    def _series(self, x: Any, coefficients: list[float]) -> Any:
        total = self._constant(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            total = self._add(self._mul(total, x), self._constant(coefficient))
        return total

    def _exp(self, x: Any) -> Any:
        """eˣ = 2ⁿ eᵗ with |t| ≤ ½ log 2."""
        builder = self._builder
        # Adding 1.5 · 2²³ rounds to a whole number, and leaves that number in the low bits.
        rounder = self._constant(1.5 * 2**_MANTISSA_BITS)
        shifted = self._add(self._mul(x, self._constant(1 / math.log(2))), rounder)
        n, t = builder.fsub(shifted, rounder), x
        for part in _LOG_TWO_HEAD, _LOG_TWO_TAIL:
            t = self._sub(t, self._mul(n, self._constant(part)))
        exponent = builder.add(
            builder.bitcast(shifted, self._integers), self._whole(_EXPONENT_BIAS)
        )
        power = builder.bitcast(builder.shl(exponent, self._whole(_MANTISSA_BITS)), self._floats)
        result = self._mul(power, self._series(t, [1 / math.factorial(k) for k in range(7)]))
        result = self._choose(x, "<", self._constant(_LEAST_EXPONENT), self._constant(0), result)
        return self._choose(
            x, ">", self._constant(_GREATEST_EXPONENT), self._constant(math.inf), result
        )

    def _log(self, x: Any) -> Any:
        """x = 2ⁿ m with √½ ≤ m < √2, and log m = 2 artanh((m − 1) / (m + 1))."""
        builder, one = self._builder, self._constant(1)
        bits = builder.sub(builder.bitcast(x, self._integers), self._whole(_BITS_OF_ROOT_HALF))
        n = builder.sitofp(builder.ashr(bits, self._whole(_MANTISSA_BITS)), self._floats)
        bits = builder.and_(bits, self._whole(2**_MANTISSA_BITS - 1))
        m = builder.bitcast(builder.add(bits, self._whole(_BITS_OF_ROOT_HALF)), self._floats)
        z = self._div(self._sub(m, one), self._add(m, one))
        result = self._mul(z, self._series(self._mul(z, z), [2 / k for k in range(1, 11, 2)]))
        result = self._add(result, self._mul(n, self._constant(math.log(2))))
        result = self._choose(x, "==", self._constant(math.inf), x, result)
        edge = self._choose(
            x, "==", self._constant(0), self._constant(-math.inf), self._constant(math.nan)
        )
        return self._choose(x, ">", self._constant(0), result, edge)

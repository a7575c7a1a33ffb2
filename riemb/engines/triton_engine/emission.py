"""Emits traced programs as Triton functions, in which each number is a scalar."""

import hashlib
import linecache
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
import triton
import triton.language as tl

from riemb.engines.tracing.graph import Program
from riemb.engines.tracing.programs import TracedLoss

_EXPRESSIONS = {
    **{"add": "{} + {}", "sub": "{} - {}", "mul": "{} * {}", "div": "{} / {}", "neg": "-{}"},
    **{name: f"tl.{name}({{}})" for name in ("abs", "sqrt", "exp", "log", "sin", "cos", "floor")},
    "gt": "({} > {}).to(tl.float32)",
    "ge": "({} >= {}).to(tl.float32)",
    "eq": "({} == {}).to(tl.float32)",
    "where": "tl.where({} != 0, {}, {})",
}


@cache
def similarity_function(program: Program, columns: int) -> Any:
    """`function(gram)` gives the score and W, for a tuple of rows of M = AᵀB."""
    lines: list[str] = []
    entries = [f"gram[{at // columns}][{at % columns}]" for at in range(program.inputs)]
    score, *weights = _write(program, entries, lines)
    rows = (", ".join(weights[at : at + columns]) for at in range(0, len(weights), columns))
    return _compiled("gram", [*lines, f"return {score}, ({' '.join(f'({r},),' for r in rows)})"])


@cache
def loss_functions(loss: TracedLoss) -> dict[str, Any]:
    """The gradient kernel's `alone` and `term`, or else its `whole`."""
    if not loss.termwise:
        return {"alone": None, "term": None, "whole": _whole(loss.programs)}
    functions: dict[str, Any] = {"whole": None}
    for name, program in zip(("alone", "term"), loss.programs, strict=True):
        arguments = ["target", "positive", "negative"][: program.inputs]
        lines: list[str] = []
        results = _write(program, arguments, lines)
        functions[name] = _compiled(", ".join(arguments), [*lines, f"return {', '.join(results)}"])
    return functions


def _whole(programs: tuple[Program, ...]) -> Any:
    """`function(target, scores, count)` gives the loss and the slopes, with `count` negatives.

    The scores and the slopes lie side by side in a tile.
    """
    lines = [
        "slots = tl.arange(0, scores.shape[0])",
        "loss, slopes = tl.zeros((), tl.float32), tl.zeros_like(scores)",
    ]
    for at in range(len(programs)):
        lines.append(f"s{at} = tl.sum(tl.where(slots == {at}, scores, 0.0))")
    for count, program in enumerate(programs):
        branch: list[str] = []
        given = ["target", *(f"s{at}" for at in range(count + 1))]
        loss, *slopes = _write(program, given, branch, prefix=f"v{count}_")
        branch.append(f"loss = {loss}")
        for at, slope in enumerate(slopes):
            branch.append(f"slopes = tl.where(slots == {at}, {slope}, slopes)")
        lines.append(f"if count == {count}:")
        lines += [f"    {line}" for line in branch]
    return _compiled("target, scores, count", [*lines, "return loss, slopes"])


def _write(program: Program, inputs: list[str], lines: list[str], prefix: str = "v") -> list[str]:
    """Add a line for each step, and return the expressions of the outputs."""

    def step(expression: str) -> Callable[..., str]:
        def write(*operands: str) -> str:
            name = f"{prefix}{len(lines)}"
            lines.append(f"{name} = {expression.format(*operands)}")
            return name

        return write

    def constant(value: float) -> str:
        single = float(np.float32(value))
        # Triton would take a number below float32's normal range for a float64.
        single = 0.0 if abs(single) < np.finfo(np.float32).tiny else single
        text = repr(single) if np.isfinite(single) else f"float('{single}')"
        return step("tl.full((), {}, tl.float32)")(text)

    steps = {name: step(expression) for name, expression in _EXPRESSIONS.items()}
    return program.run(inputs, steps | {"constant": constant})


def _compiled(arguments: str, lines: list[str]) -> Any:
    """Triton reads a function's source, so this one is registered under a made-up file name."""
    body = "".join(f"    {line}\n" for line in lines)
    name = f"traced_{hashlib.sha256((arguments + body).encode()).hexdigest()[:16]}"
    source, file = f"def {name}({arguments}):\n{body}", f"<riemb {name}>"
    linecache.cache[file] = (len(source), None, source.splitlines(keepends=True), file)
    namespace = {"tl": tl, "__name__": __name__}
    exec(compile(source, file, "exec"), namespace)
    return triton.jit(namespace[name])

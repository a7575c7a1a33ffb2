"""A similarity or a loss, with its gradient, as the programs that the fused engines emit."""

import hashlib
import inspect
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from riemb.engines.losses import Loss
from riemb.engines.tracing.arrays import each
from riemb.engines.tracing.graph import Graph, Node, Program
from riemb.engines.tracing.recorder import Recorder, value_and_gradients

# Longer programs take minutes to compile.
_MOST_STEPS = 20_000
# A loss that is no sum over the negatives is traced for each number of them that may count.
_MOST_JOINED_NEGATIVES = 20
_TRIAL_SIZES = (0.05, 0.3, 0.6, 0.9, 3.0)
_TOLERANCE = 2e-3


class UntraceableError(Exception):
    """The function needs the torch engine. The message completes "it cannot trace ..."."""


class TracedLoss(NamedTuple):
    """Each program takes the target, the positive score and some negative scores.

    It gives the loss, and then its slope for each score. Where the loss is a sum with one term for
    each negative, there are two programs: the part without any negative, and one term. Otherwise
    program n is the whole loss with n negatives.
    """

    termwise: bool
    programs: tuple[Program, ...]


def trace_similarity(of_gram: Callable[[Tensor], Tensor], rows: int, columns: int) -> Program:
    """From the entries of M = AᵀB, row by row, to φ(M) and the entries of ∂φ/∂M."""
    graph = Graph()
    gram = each(graph.input, np.arange(rows * columns).reshape(rows, columns))
    with _plain_autograd():
        value, (weights,) = _record(graph, of_gram, [gram])
        program = graph.program(list(gram.flat), [value, *weights.flat])
        return _checked(program, of_gram, [gram.shape])


def trace_of_grams(similarity: Any) -> Program:
    """For vectors: from aᵀb, aᵀa, bᵀb and two extra numbers to the score and its five slopes.

    Where points have no extra number, the last two are 0.
    """
    graph = Graph()
    inputs = [graph.input(at) for at in range(5)]

    def score(*numbers: Tensor) -> Tensor:
        return similarity.of_grams(*numbers[:3], *(n[: similarity.extra_rows] for n in numbers[3:]))

    with _plain_autograd():
        value, slopes = _record(graph, score, [np.array([[node]], object) for node in inputs])
        program = graph.program(inputs, [value, *(slope.item() for slope in slopes)])
        return _checked(program, score, [(1, 1)] * 5)


def trace_loss(loss: Loss, negatives: int) -> TracedLoss:
    graph, negatives = Graph(), max(1, negatives)
    inputs = [graph.input(at) for at in range(2 + negatives)]

    def outputs(count: int) -> list[Node]:
        if not loss.takes(count):
            return [graph.node(0)] * (2 + count)
        nodes = [np.array(part, object) for part in (*inputs[:2], inputs[2 : 2 + count])]
        value, (_, positive, others) = _record(graph, loss.of_scores, nodes)
        return [value, positive.item(), *others]

    def whole(count: int) -> Program:
        program = graph.program(inputs[: 2 + count], outputs(count))
        if not loss.takes(count):
            return program
        return _checked(program, loss.of_scores, [(), (), (count,)], skip=1)

    with _plain_autograd():
        alone, with_one = outputs(0), outputs(1)
        term = [a - b for a, b in zip(with_one, [*alone, 0], strict=True)]
        parts = graph.program(inputs[:2], alone), graph.program(inputs[:3], term)
        # In a sum, a negative's slope is the same expression however many others there are.
        few = min(negatives, _MOST_JOINED_NEGATIVES)
        if outputs(few)[2] is with_one[2] and _adds_up(*parts, whole(few)):
            return TracedLoss(True, parts)
        if negatives > few:
            raise UntraceableError(f"more than {few} negatives, as it is not a sum over them")
        return TracedLoss(False, tuple(map(whole, range(negatives + 1))))


def fingerprint(
    function: Callable[..., Tensor], shapes: Sequence[tuple[int, ...]], source: Any = None
) -> str:
    """A hash of what a function computes on arguments of these shapes, traceable or not.

    `source` is where its code is, if that is not the function itself.
    """
    graph = Graph()
    recorder, sizes = Recorder(graph), [int(np.prod(shape)) for shape in shapes]
    inputs = [graph.input(at) for at in range(sum(sizes))]
    parts = np.split(np.array(inputs, object), np.cumsum(sizes)[:-1])
    nodes = [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]
    text = None
    # A function that fails on these made-up arguments may still train; see `_record`.
    with _plain_autograd(), torch.random.fork_rng(devices=[]), suppress(Exception):
        torch.default_generator.manual_seed(0)
        value, gradients = recorder.record(function, _trial(shapes, 0.5), nodes)
        program = graph.program(inputs, [value, *(n for part in gradients for n in part.flat)])
        if recorder.unsupported is None:
            text = repr(_checked(program, function, list(shapes)))
    if text is None:
        # One run misses the branches that it did not take, so the source counts as well.
        text = "\n".join(recorder.calls)
        with suppress(OSError, TypeError):
            text += inspect.getsource(source or function)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@contextmanager
def _plain_autograd() -> Iterator[None]:
    """Whatever modes the caller is in."""
    with torch.inference_mode(False), torch.enable_grad(), torch.autocast("cpu", enabled=False):
        yield


def _trial(shapes: Sequence[tuple[int, ...]], size: float) -> list[Tensor]:
    draw = np.random.default_rng(round(100 * size))
    values = (draw.uniform(-size, size, shape) for shape in shapes)
    return [torch.from_numpy(np.asarray(part, np.float32)) for part in values]


def _record(
    graph: Graph, function: Callable[..., Tensor], nodes: list[np.ndarray]
) -> tuple[Node, list[np.ndarray]]:
    recorder = Recorder(graph)
    try:
        result = recorder.record(function, _trial([part.shape for part in nodes], 0.5), nodes)
    except Exception as error:
        # If the function itself is at fault, the torch engine meets that again, with its traceback.
        raise UntraceableError(f"it for a single pair ({type(error).__name__}: {error})") from error
    if recorder.unsupported is not None:
        raise UntraceableError(recorder.unsupported)
    return result


def _checked(program: Program, function: Any, shapes: list[Any], skip: int = 0) -> Program:
    """The program, if it is the function on other inputs too. It lacks the first `skip` slopes."""
    if len(program.steps) > _MOST_STEPS:
        raise UntraceableError(f"its {len(program.steps):,} operations, which are too many")
    for size in _TRIAL_SIZES:
        trial = _trial(shapes, size)
        value, gradients = value_and_gradients(function, trial)
        wanted = torch.cat([part.detach().flatten() for part in (value, *gradients[skip:])]).numpy()
        found = program.run([np.float64(x) for part in trial for x in part.flatten().tolist()])
        # A recording sees only torch's operators, and so misses a detour through NumPy.
        if np.isfinite(wanted).all() and not _agree(found, wanted):
            raise UntraceableError("all of it: some of its work is done outside torch's operators")
    return program


def _adds_up(alone: Program, term: Program, whole: Program) -> bool:
    """Whether the whole loss is the part without negatives, plus the term for each."""
    for size in _TRIAL_SIZES:
        target, positive, *negatives = _trial([(whole.inputs,)], size)[0].double().numpy()
        terms = np.array([term.run([target, positive, one]) for one in negatives], float)
        summed = [*(terms[:, :2].sum(0) + alone.run([target, positive])), *terms[:, 2]]
        if not _agree(summed, whole.run([target, positive, *negatives]), 1e-9):
            return False
    return True


def _agree(found: Any, wanted: Any, tolerance: float = _TOLERANCE) -> bool:
    found, wanted = np.array(found, float), np.array(wanted, float)
    scale = np.abs(wanted[np.isfinite(wanted)]).max(initial=1.0)
    return bool(np.allclose(found, wanted, 0, tolerance * scale, equal_nan=True))

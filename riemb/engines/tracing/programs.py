"""A similarity or a loss, with its gradient, as the programs that the fused engines emit."""

import hashlib
import inspect
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from riemb.engines.losses import Loss
from riemb.engines.tracing.arrays import each
from riemb.engines.tracing.graph import Graph, Node, Program
from riemb.engines.tracing.recorder import Recorder, value_and_gradients
from riemb.engines.tracing.solves import mirrored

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


def trace_of_grams(similarity: Any, ra: int, rb: int) -> Program:
    """From each part's AᵀB, AᵀA and BᵀB, and then A's and B's extra numbers, to φ and its slopes.

    Each matrix is listed row by row. The slope S of AᵀA is symmetric, and such that A's gradient
    gains A S. So is that of BᵀB.
    """
    graph, parts, extra = Graph(), len(similarity.parts or [0]), similarity.extra_rows
    shapes = [(ra, rb), (ra, ra), (rb, rb)] * parts + [(extra, ra), (extra, rb)]
    inputs, nodes = _numbered(graph, shapes)
    squares = [at for at in range(3 * parts) if at % 3]
    for at in squares:
        nodes[at] = mirrored(nodes[at])

    def score(*matrices: Tensor) -> Tensor:
        grams = [torch.stack(matrices[at:-2:3]) for at in range(3)]
        grams = grams if similarity.parts else [gram[0] for gram in grams]
        return similarity.of_grams(*grams, *matrices[-2:])

    def trial(size: float) -> list[Tensor]:
        """The products of real points, because a solve needs them positive definite."""
        rows = 2 * max(ra, rb)
        (points,), grams = _trial([(parts, rows, ra + rb)], size * (3 / rows) ** 0.5), []
        for both in points.mT @ points:
            grams += [both[:ra, ra:], both[:ra, :ra], both[ra:, ra:]]
        return [gram.clone() for gram in grams] + _trial(shapes[-2:], size)

    with _plain_autograd():
        value, slopes = _record(graph, score, nodes, trial(0.5))
        outputs = [value, *(node for part in slopes for node in part.flat)]
        _check(graph.program(inputs, outputs), score, map(trial, _TRIAL_SIZES))
    for at in squares:
        slopes[at] = mirrored(slopes[at] + slopes[at].T)
    return graph.program(inputs, [value, *(node for part in slopes for node in part.flat)])


def trace_on_examples(function: Callable[..., Tensor], examples: list[Tensor]) -> Program:
    """From the entries of arguments like these to the function's value and its slopes."""
    graph = Graph()
    inputs, nodes = _numbered(graph, [example.shape for example in examples])
    with _plain_autograd():
        value, slopes = _record(graph, function, nodes, [x.clone() for x in examples])
        program = graph.program(inputs, [value, *(node for part in slopes for node in part.flat)])
        _check(program, function, [examples, examples[::-1]])
    return program


def trace_values(function: Callable[..., list[Tensor]], trials: list[list[Tensor]]) -> Program:
    """From the entries of all the arguments to those of all the results, with no gradient."""
    graph = Graph()
    recorder, (inputs, nodes) = Recorder(graph), _numbered(graph, [x.shape for x in trials[0]])
    with _plain_autograd():
        results = recorder.record_values(function, [x.clone() for x in trials[0]], nodes)
    if recorder.unsupported is not None:
        raise UntraceableError(recorder.unsupported)
    program = graph.program(inputs, [node for result in results for node in result.flat])
    for trial in trials:
        _compare(program, trial, function(*trial))
    return program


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
    recorder, (inputs, nodes) = Recorder(graph), _numbered(graph, shapes)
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


def _numbered(graph: Graph, shapes: Sequence[Any]) -> tuple[list[Node], list[np.ndarray]]:
    """Inputs for arrays of these shapes: in one list, and as the arrays."""
    sizes = [int(np.prod(shape)) for shape in shapes]
    inputs = [graph.input(at) for at in range(sum(sizes))]
    parts = np.split(np.array(inputs, object), np.cumsum(sizes)[:-1])
    return inputs, [part.reshape(shape) for part, shape in zip(parts, shapes, strict=True)]


@contextmanager
def _plain_autograd() -> Iterator[None]:
    """Whatever modes the caller is in."""
    with (
        torch.inference_mode(False),
        torch.enable_grad(),
        torch.autocast("cpu", enabled=False),
        # TorchScript would fuse operators after a few calls, out of the recorder's sight.
        torch.jit.optimized_execution(False),
    ):
        yield


def _trial(shapes: Sequence[tuple[int, ...]], size: float) -> list[Tensor]:
    draw = np.random.default_rng(round(100 * size))
    values = (draw.uniform(-size, size, shape) for shape in shapes)
    return [torch.from_numpy(np.asarray(part, np.float32)) for part in values]


def _record(
    graph: Graph,
    function: Callable[..., Tensor],
    nodes: list[np.ndarray],
    examples: list[Tensor] | None = None,
) -> tuple[Node, list[np.ndarray]]:
    recorder = Recorder(graph)
    examples = examples or _trial([part.shape for part in nodes], 0.5)
    try:
        result = recorder.record(function, examples, nodes)
    except Exception as error:
        # If the function itself is at fault, the torch engine meets that again, with its traceback.
        raise UntraceableError(f"it for a single pair ({type(error).__name__}: {error})") from error
    if recorder.unsupported is not None:
        raise UntraceableError(recorder.unsupported)
    return result


def _checked(program: Program, function: Any, shapes: list[Any], skip: int = 0) -> Program:
    """The program, if it is the function on other inputs too. It lacks the first `skip` slopes."""
    _check(program, function, (_trial(shapes, size) for size in _TRIAL_SIZES), skip)
    return program


def _check(program: Program, function: Any, trials: Iterable[list[Tensor]], skip: int = 0) -> None:
    for trial in trials:
        value, gradients = value_and_gradients(function, trial)
        _compare(program, trial, [value, *gradients[skip:]])


def _compare(program: Program, arguments: list[Tensor], results: list[Tensor]) -> None:
    if len(program.steps) > _MOST_STEPS:
        raise UntraceableError(f"its {len(program.steps):,} operations, which are too many")
    wanted = torch.cat([part.detach().flatten() for part in results]).numpy()
    found = program.run([np.float64(x) for part in arguments for x in part.flatten().tolist()])
    # A recording sees only torch's operators, and so misses a detour through NumPy.
    if np.isfinite(wanted).all() and not _agree(found, wanted):
        raise UntraceableError("all of it: some of its work is done outside torch's operators")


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

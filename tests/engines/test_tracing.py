"""Random functions of the supported operators: the emitted value and gradient are autograd's."""

import os
import random
import subprocess
import sys

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from numba import njit

from riemb.engines.losses import HINGE, LOGISTIC, OwnLoss
from riemb.engines.numba_engine.emission import emitted
from riemb.engines.numba_engine.simd.lanes import total
from riemb.engines.numba_engine.simd.matrices import lane_of, local_lanes
from riemb.engines.tracing.programs import (
    UntraceableError,
    fingerprint,
    trace_loss,
    trace_similarity,
)

ROWS, COLUMNS = 3, 2


def positive(x):
    return x.square() + 0.5


def assigned(x):
    result = torch.ones_like(x)
    result[1:] += x[:2]
    return result.mul_(x)


# Each maps a 3 × 2 matrix to another, and keeps its entries of moderate size.
UNARY = [
    *(torch.neg, torch.abs, torch.sin, torch.cos, torch.tanh, torch.atan, torch.asinh, torch.erf),
    *(torch.sigmoid, torch.relu, F.softplus, F.logsigmoid, F.gelu, F.silu, F.elu, F.leaky_relu),
    *(F.hardtanh, F.softsign, F.mish, torch.sinc, assigned),
    *(lambda x, f=f: f(x.tanh()) for f in (torch.exp, torch.expm1, torch.exp2, torch.tan)),
    *(lambda x, f=f: f(x.tanh()) for f in (torch.sinh, torch.cosh, torch.square)),
    *(lambda x, f=f: f(0.9 * x.tanh()) for f in (torch.asin, torch.acos, torch.atanh, torch.log1p)),
    *(lambda x, f=f: f(positive(x)) for f in (torch.log, torch.log2, torch.log10, torch.sqrt)),
    *(lambda x, f=f: f(positive(x)) for f in (torch.rsqrt, torch.reciprocal)),
    *(lambda x, f=f: x * f(3.3 * x + 0.2) for f in (torch.floor, torch.ceil, torch.round)),
    *(lambda x, p=p: positive(x.sin()) ** p for p in (3, -2, 1.5, 0.3)),
    *(lambda x, f=f: x - f(x, 0, keepdim=True) for f in (torch.sum, torch.mean, torch.logsumexp)),
    *(lambda x, f=f: x + f(x, -1, keepdim=True) for f in (torch.amax, torch.amin, torch.var)),
    *(lambda x, p=p: x / positive(x).norm(p) for p in (1, 2, 3, torch.inf)),
    lambda x: torch.acosh(1 + positive(x)),
    lambda x: 2 ** x.tanh(),
    lambda x: x.sign() * x.clamp(-0.3, 0.4),
    lambda x: x.softmax(0) + x.log_softmax(-1),
    lambda x: x * x.max() + x.min(0).values,
    lambda x: x * x.tanh().prod(0) + (x + torch.arange(3.0)[:, None]).std(),
    lambda x: x.sort(0).values * x.flatten().topk(2).values,
    lambda x: x.flip(0).cumsum(1) + x.roll(1, 0).tril(),
    lambda x: torch.cat([x[1:], x.diagonal()[None]]) + (x.mT @ x).trace().tanh(),
    lambda x: x[[2, 0, 0]] * torch.stack([x[:, 1], x[:, 0]], 1),
    lambda x: x.masked_fill((x > 0.1) & ~(x >= 0.5), 0.3).double().float(),
    lambda x: x * x.detach().cos(),
    lambda x: F.normalize(x + torch.tensor([3.0, 0.0]), dim=-1),
]
BINARY = [
    *(torch.add, torch.sub, torch.mul, torch.logaddexp),
    lambda a, b: torch.maximum(a, b + 0.01) - torch.minimum(a + 0.01, b / 2),
    lambda a, b: a / positive(b),
    lambda a, b: torch.where(a < b + 0.01, a, b * b),
    lambda a, b: torch.atan2(a + 5, b) + torch.atan2(a - 5, b - 1) + torch.hypot(a, positive(b)),
    lambda a, b: positive(a.sin()) ** b.tanh(),
    lambda a, b: a @ (b.mT @ a).tanh(),
    lambda a, b: torch.einsum("ij,kj,kl->il", a, b, b).tanh(),
    lambda a, b: torch.lerp(a, b, 0.3) * (a[:, 0] @ b[:, 1]),
]


def random_function(seed, count=12):
    """Between them, the seeds use every entry of the two lists."""
    draw = random.Random(seed)
    unary, binary = UNARY[seed::count], BINARY[seed % len(BINARY)]
    unary += draw.choices(UNARY, k=2)
    draw.shuffle(unary)
    weights = torch.tensor([[draw.uniform(-1, 1) for _ in range(COLUMNS)] for _ in range(ROWS)])

    def function(gram):
        branches = [gram, gram.flip(0) / 2]
        for at, step in enumerate(unary):
            # Adding the matrix again keeps a flat step from hiding those before it.
            branches[at % 2] = (step(branches[at % 2]) + gram * weights) / 2
        return (binary(*branches) * weights.to(gram)).sum()

    return function


def in_lanes(program, grams):
    function = emitted(program)

    @njit
    def run(gram, found):
        given, weights = local_lanes(ROWS, COLUMNS), local_lanes(ROWS, COLUMNS)
        for at in range(ROWS * COLUMNS):
            given[at // COLUMNS, at % COLUMNS] = gram[at]
        found[0] = total(function(weights, given, 0)) / 8
        for at in range(ROWS * COLUMNS):
            found[1 + at] = lane_of(weights, 5)[at // COLUMNS, at % COLUMNS]

    found = np.empty((len(grams), 1 + ROWS * COLUMNS), np.float32)
    for gram, row in zip(grams.flatten(1).numpy(), found, strict=True):
        run(gram, row)
    return torch.from_numpy(found)


def in_tiles(program, grams):
    import triton
    import triton.language as tl

    from riemb.engines.triton_engine.emission import similarity_function

    @triton.jit
    def run(grams, found, function: tl.constexpr):
        at = tl.arange(0, 8)[:, None]
        entry = grams + 6 * at
        first, second = (
            (tl.load(entry), tl.load(entry + 1)),
            (tl.load(entry + 2), tl.load(entry + 3)),
        )
        score, weights = function((first, second, (tl.load(entry + 4), tl.load(entry + 5))))
        tl.store(found + 7 * at, score)
        for i in tl.static_range(6):
            tl.store(found + 7 * at + 1 + i, weights[i // 2][i % 2])

    globals()["tl"] = tl  # Triton looks for it among the module's names
    found = torch.empty(8, 7)
    with np.errstate(all="ignore"):
        run[(1,)](grams, found, similarity_function(program, COLUMNS))
    return found


def check_emitted(emit, seed):
    torch.manual_seed(0)
    function, grams = random_function(seed), 2 * torch.rand(8, ROWS, COLUMNS) - 1
    wanted = []
    for gram in grams.clone().requires_grad_():
        value = function(gram)
        wanted.append(torch.cat([value[None], torch.autograd.grad(value, gram)[0].flatten()]))
    wanted = torch.stack(wanted).detach()
    assert wanted[:, 1:].std(0).min() > 1e-4
    found = emit(trace_similarity(function, ROWS, COLUMNS), grams)
    torch.testing.assert_close(found, wanted, atol=2e-5, rtol=2e-4)


@pytest.mark.first_cases(2)
@pytest.mark.parametrize("seed", range(12))
def test_code_for_numba_gives_autograds_value_and_gradient(seed):
    check_emitted(in_lanes, seed)


@pytest.mark.wide
@pytest.mark.skipif(sys.platform != "linux", reason="Triton is built for Linux only")
def test_code_for_triton_gives_autograds_value_and_gradient():
    """In Triton's interpreter, because a compiled sine uses memory that the executor lacks."""
    subprocess.run(
        [sys.executable, __file__], env=os.environ | {"TRITON_INTERPRET": "1"}, check=True
    )


def test_exp_and_log_in_lanes_keep_their_edges():
    def function(gram):
        return gram[0].exp().sum() + (gram[1:] * gram[1:].log().detach()).sum()

    values = torch.tensor(
        [0, -1, torch.inf, -torch.inf, torch.nan, 1e-30, 80, -80, 200, -200, 1e30]
    )
    grams = values[:, None, None].expand(-1, ROWS, COLUMNS).contiguous()
    found = in_lanes(trace_similarity(function, ROWS, COLUMNS), grams)
    for column, wanted in (1, values.exp()), (3, values.log()):
        torch.testing.assert_close(found[:, column], wanted, atol=0, rtol=2e-6, equal_nan=True)


class Straight(torch.autograd.Function):
    forward = staticmethod(lambda _, x: x.sign())
    backward = staticmethod(lambda _, gradient: 3 * gradient)


def test_a_custom_backward_is_honoured():
    program = trace_similarity(lambda gram: Straight.apply(gram).sum(), 1, 1)
    assert program.run([np.float64(-0.5)]) == [-1, 3]


@pytest.mark.parametrize(
    ("function", "cause"),
    [
        (lambda gram: torch.linalg.svdvals(gram).sum(), "the operator aten._linalg_svd"),
        (lambda gram: gram.sum() if gram[0, 0] > 0 else gram.mean(), "value in Python"),
        (lambda gram: gram[gram > 0].sum(), "the operator aten.index"),
        (lambda gram: F.dropout(gram).sum(), "random operator aten.bernoulli"),
        (lambda gram: gram.sum() * float(gram.detach().numpy().max()), "outside torch"),
    ],
)
def test_what_cannot_be_traced_is_named(function, cause):
    with pytest.raises(UntraceableError, match=cause):
        trace_similarity(function, 2, 2)


@pytest.mark.parametrize(
    ("objective", "termwise"),
    [
        (lambda p, n: F.softplus(n - p).sum() + p**2, True),
        (lambda p, n: torch.relu(n - p).mean(), False),
        (lambda p, n: torch.relu(n - p).sum().clamp_max(1e6), False),
        (lambda p, n: (n * torch.arange(1, len(n) + 1)).sum() - p, False),
    ],
)
def test_only_a_true_sum_over_the_negatives_is_taken_for_one(objective, termwise):
    assert trace_loss(OwnLoss.of("own", objective, 4), 4).termwise is termwise


def test_the_built_in_losses_are_sums_at_any_number_of_negatives():
    assert trace_loss(HINGE, 1000).termwise
    assert trace_loss(LOGISTIC, 1000).termwise


@pytest.mark.parametrize("inner", [torch.sin, torch.linalg.svdvals], ids=["traced", "untraced"])
def test_a_fingerprint_follows_the_numbers_that_a_function_closes_over(inner):
    def of(scale):
        return fingerprint(lambda gram: inner(gram * torch.tensor(scale)).sum(), [(2, 2)])

    assert of(2.0) == of(2.0) != of(3.0)


if __name__ == "__main__":
    for seed in range(12):
        check_emitted(in_tiles, seed)


def _positive_definite(m):
    return m @ m.mT + torch.eye(3)


@pytest.mark.parametrize(
    "function",
    [
        lambda m: torch.linalg.solve(m.flip(0) + 4 * torch.eye(3).flip(0), m).sum(),
        lambda m: torch.linalg.solve(_positive_definite(m), m[0]).prod(),
        lambda m: torch.linalg.inv(_positive_definite(m))[0].sum(),
        lambda m: torch.linalg.det(m),
        lambda m: torch.logdet(_positive_definite(m)),
        lambda m: torch.cholesky_solve(m, torch.linalg.cholesky(_positive_definite(m))).sum(),
        lambda m: torch.cholesky_inverse(torch.linalg.cholesky(_positive_definite(m))).sum(),
    ],
)
def test_small_solves_and_their_gradients_are_torchs(function):
    matrix = torch.randn(3, 3, requires_grad=True)
    value = function(matrix)
    wanted = [value.item(), *torch.autograd.grad(value, matrix)[0].flatten().tolist()]
    found = trace_similarity(function, 3, 3).run(matrix.detach().double().flatten().numpy())
    assert [float(number) for number in found] == pytest.approx(wanted, rel=1e-3, abs=1e-4)

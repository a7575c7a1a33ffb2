"""Eigendecompositions of many symmetric matrices, in batches that CUDA takes."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor

# CUDA's batched eigh is reported to fail on batches of about twice this size.
_EIGH_BATCH = 16_000
# Before torch 2.12, CUDA decomposes matrices up to this size in one batch, and larger ones one by
# one. Subspace iteration then takes its place.
_BATCHED_SIZE, _BATCHES_ANY_SIZE = 32, "2.12"
# Subspace iteration finds half as many eigenvectors at a time as it has columns.
_FOUND_AT_ONCE = _BATCHED_SIZE // 2
_PRODUCTS_PER_CHECK, _MOST_CHECKS = 12, 40
# Both are shares of the trace. The shift keeps the columns independent at a low rank.
_SHIFT, _RESIDUAL = 1e-6, 1e-9
# Eigenvalues this close count as equal in a gradient.
_EQUAL = 1e-7


def eigh(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """The rising eigenvalues `(..., n)` and the eigenvectors `(..., n, n)` of any number."""
    size = matrices.shape[-1]
    # CUDA's workspace grows with the batch, so a batch of larger matrices holds fewer.
    batch = max(1, _EIGH_BATCH * _BATCHED_SIZE**2 // max(size, _BATCHED_SIZE) ** 2)
    parts = matrices.reshape(-1, size, size).split(batch)
    values, vectors = map(torch.cat, zip(*map(torch.linalg.eigh, parts), strict=True))
    return values.reshape(matrices.shape[:-1]), vectors.reshape(matrices.shape)


class _MatrixFunction(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, matrices: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
        values, vectors = eigh(matrices)
        context.function = function
        context.save_for_backward(values, vectors)
        return (vectors * function(values).unsqueeze(-2)) @ vectors.mT

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        values, vectors = context.saved_tensors
        results, slopes = torch.func.jvp(context.function, (values,), (torch.ones_like(values),))[
            :2
        ]
        gaps, rises = (part.unsqueeze(-1) - part.unsqueeze(-2) for part in (values, results))
        quotients = torch.where(gaps.abs() > _EQUAL, rises / gaps, slopes.unsqueeze(-1))
        return vectors @ (quotients * (vectors.mT @ gradient @ vectors)) @ vectors.mT, None


def matrix_function(matrices: Tensor, function: Callable[[Tensor], Tensor]) -> Tensor:
    """V f(Λ) Vᵀ for symmetric float64 matrices V Λ Vᵀ and an elementwise f.

    The gradient is Daleckii and Krein's, which stays finite where eigenvalues repeat. Autograd's
    own divides by their differences.
    """
    return _MatrixFunction.apply(matrices, function)


def top_eigenpairs(matrices: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The largest eigenvalues of `(m, n, n)` semidefinite matrices, falling, and their vectors."""
    is_batched = matrices.shape[-1] <= _BATCHED_SIZE or torch.__version__ >= _BATCHES_ANY_SIZE
    if matrices.is_cuda and not is_batched:
        return by_subspace_iteration(matrices, count)
    is_few = matrices.shape[-1] > max(_BATCHED_SIZE, 2 * count)
    is_plain = matrices.is_cpu and matrices.dtype == torch.float32 and not matrices.requires_grad
    if is_few and is_plain:
        return _by_bisection(matrices, count)
    values, vectors = eigh(matrices)
    return values[:, -count:].flip(-1), vectors[..., -count:].flip(-1)


def _by_bisection(matrices: Tensor, count: int) -> tuple[Tensor, Tensor]:
    from riemb.geometry.tridiagonal import write_top_eigenpairs  # numba is slow to import

    traces = matrices.diagonal(dim1=1, dim2=2).sum(1, keepdim=True)
    scaled = (matrices / torch.where(traces > 0, traces, 1)[..., None]).contiguous()
    start = np.random.default_rng(0).standard_normal((count, matrices.shape[-1]))
    values = matrices.new_empty(len(matrices), count)
    vectors = matrices.new_empty(len(matrices), *start.shape)
    write_top_eigenpairs(scaled.numpy(), start, values.numpy(), vectors.numpy())
    return values * traces, vectors.mT


def by_subspace_iteration(matrices: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """`top_eigenpairs` from batched products. A vector whose eigenvalue is 0 means nothing."""
    traces = matrices.diagonal(dim1=1, dim2=2).sum(1, keepdim=True).double().clamp_min(1e-300)
    rest, count = matrices / traces[..., None], min(count, matrices.shape[-1])
    values, vectors = _leading(rest, min(_FOUND_AT_ONCE, count), seed=0)
    for first in range(_FOUND_AT_ONCE, count, _FOUND_AT_ONCE):
        rest = rest - vectors @ (vectors.mT @ rest)
        rest = rest - (rest @ vectors) @ vectors.mT
        more, others = _leading(rest, min(_FOUND_AT_ONCE, count - first), seed=first)
        # The vectors found so far now have the eigenvalue 0, so at a low rank they could recur.
        others = others - vectors @ (vectors.mT @ others)
        values, vectors = torch.cat([values, more], -1), torch.cat([vectors, others], -1)
    return (values * traces).to(matrices), vectors.to(matrices)


def _leading(matrices: Tensor, count: int, seed: int) -> tuple[Tensor, Tensor]:
    """For float64 matrices whose trace is at most 1."""
    generator = torch.Generator().manual_seed(seed)
    start = torch.randn(matrices.shape[-1], _BATCHED_SIZE, generator=generator, dtype=torch.float64)
    basis = _orthonormal(start).to(matrices.device).expand(len(matrices), -1, -1)
    for _ in range(_MOST_CHECKS):
        for _ in range(_PRODUCTS_PER_CHECK):
            basis = _orthonormal(torch.baddbmm(basis, matrices, basis, beta=_SHIFT))
        basis = _orthonormal(basis)
        image = matrices @ basis
        values, turn = (part[..., -count:].flip(-1) for part in eigh(basis.mT @ image))
        vectors = basis @ turn
        if (image @ turn - vectors * values[:, None]).norm(dim=1).max() <= _RESIDUAL:
            break
    return values, vectors


def _orthonormal(columns: Tensor) -> Tensor:
    """By Cholesky's factor of their Gram matrix, because CUDA's QR loops over the batch."""
    upper = torch.linalg.cholesky_ex(columns.mT @ columns, upper=True).L
    return torch.linalg.solve_triangular(upper, columns, upper=True, left=False)

"""Eigendecompositions of many symmetric matrices, in batches that CUDA takes."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

# CUDA's batched eigh is reported to fail on batches of about twice this size.
_EIGH_BATCH = 16_000
# Eigenvalues this close count as equal in a gradient.
_EQUAL = 1e-7


def eigh(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """The rising eigenvalues `(..., n)` and the eigenvectors `(..., n, n)` of any number."""
    parts = matrices.reshape(-1, *matrices.shape[-2:]).split(_EIGH_BATCH)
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
    """The largest eigenvalues of `(m, n, n)` matrices, falling, and their vectors."""
    values, vectors = eigh(matrices)
    return values[:, -count:].flip(-1), vectors[..., -count:].flip(-1)

"""The spectahedron, with the Bures and Frobenius similarities (thesis, chapter 6).

bures      s(U, V) = tr √(UᵀVVᵀU), the sum of the singular values of M = UᵀV
frobenius  s(U, V) = ‖M‖_F
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from riemb.geometry.similarity import Side, Similarity, frobenius_norm
from riemb.geometry.spectral import eigh
from riemb.geometry.sphere import UnitNorm

# Singular values below this share of the largest count as zero in the gradient.
_RANK_TOLERANCE = 1e-5
_TINY, _FLAT = 1e-36, 1e-12
_MANY = 1 << 15  # Fewer pairs are decomposed sooner than numba is imported.


def singular_pairs(matrices: Tensor) -> tuple[Tensor, Tensor]:
    """The singular values `(..., r)`, rising, and right singular vectors of `(..., n, r)`.

    They come from the r × r matrix MᵀM, in float64 because squaring halves the digits.
    """
    wide = matrices.double()
    squares, vectors = eigh((wide.mT @ wide).nan_to_num(0, 0, 0))
    return squares.clamp_min(0).sqrt(), vectors


class _SingularValueSum(torch.autograd.Function):
    """Its gradient is the polar factor; autograd through `eigh` is infinite at deficient rank."""

    @staticmethod
    def forward(context: Any, gram: Tensor) -> Tensor:
        values, vectors = singular_pairs(gram)
        context.save_for_backward(gram, values, vectors)
        # The second term passes on the NaNs that `eigh` had to be spared.
        return values.sum(-1).to(gram) + 0 * gram.sum((-2, -1))

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> Tensor:
        gram, values, vectors = context.saved_tensors
        floor = (_RANK_TOLERANCE * values[..., -1:]).clamp_min(1e-100)
        polar = (gram.double() @ vectors / values.maximum(floor).unsqueeze(-2)) @ vectors.mT
        return gradient[..., None, None] * polar.to(gram)


def small_singular_sum(gram: Tensor) -> Tensor:
    """The sum s of a 3 × 3 matrix's singular values, by arithmetic alone.

    With p = ‖M‖², q = ‖cof M‖² and D = |det M|, it solves s² = p + 2√(q + 2Ds). Each round of that
    equation cuts the error ninefold or more, and a last Newton step carries the gradient.
    """
    rows = gram.unbind(-2)
    turned = [(row.roll(-1, -1), row.roll(1, -1)) for row in rows]
    following = zip(turned, turned[1:] + turned[:1], strict=True)
    cofactors = torch.stack([a[0] * b[1] - a[1] * b[0] for a, b in following], -2)
    p, q = gram.square().sum((-2, -1)) + _TINY, cofactors.square().sum((-2, -1))
    determinant = (rows[2] * cofactors[..., 0, :]).sum(-1).abs()
    floor = (_FLAT * p * p + _TINY).detach()

    def pairs(s: Tensor) -> Tensor:
        """σ₁σ₂ + σ₁σ₃ + σ₂σ₃. At rank 1, rounding can make D larger than q allows."""
        return (q + floor + 2 * torch.where(determinant * s > 2 * q, 0, determinant * s)).sqrt()

    s = (3 * p.detach()).sqrt()
    for _ in range(3):
        s = (p + 2 * pairs(s)).sqrt().detach()
    slope = torch.maximum(s - determinant / pairs(s), s / 2).detach()
    return s + ((p - s * s) / 2 + pairs(s)) / slope


class Bures(Similarity):
    """φ(M) = the sum of M's singular values.

    The distance is the Bures-Wasserstein distance between the covariances UUᵀ and VVᵀ.
    """

    name = "bures"

    @property
    def sums_singular_values(self) -> bool:
        return type(self).of_gram is Bures.of_gram

    def of_gram(self, gram: Tensor) -> Tensor:
        rows, columns = gram.shape[-2:]
        if min(rows, columns) == 1:
            return frobenius_norm(gram)
        is_many = gram.numel() > _MANY * rows * columns and gram.dtype == torch.float32
        if max(rows, columns) <= 4 and is_many and gram.is_cpu and not gram.requires_grad:
            from riemb.geometry.singular_sums import many_singular_sums

            return many_singular_sums(gram)
        return _SingularValueSum.apply(gram if rows >= columns else gram.mT)

    def closed_form(self, shape: tuple[int, int]) -> Callable[[Tensor], Tensor] | None:
        return small_singular_sum if shape == (3, 3) else None

    def of_self(self, points: Tensor) -> Tensor:
        return points.square().sum((-2, -1))


class Frobenius(Similarity):
    """φ(M) = ‖M‖_F. The distance is ‖UUᵀ − VVᵀ‖_F."""

    name = "frobenius"

    def of_gram(self, gram: Tensor) -> Tensor:
        return frobenius_norm(gram)

    def _squared_distance(self, score: Tensor, a: Side, b: Side) -> Tensor:
        return a.own.square() + b.own.square() - 2 * score.square()


class Spectahedron(UnitNorm):
    """Covariances UUᵀ of trace 1 and rank at most `rank`, each held as its factor U.

    The trace is ‖U‖²_F, so the factors form a sphere, whose geometry this is. The similarities
    do not depend on which factor stands for a covariance.
    """

    name = "spectahedron"
    similarities = (Bures, Frobenius)
    ignores_basis = True

"""Gaussians with a variance for each coordinate: a point's columns are μ and √½ log σ."""

from torch import Tensor

from riemb.errors import InputError
from riemb.geometry.gaussian import Gaussian, log_likelihood, negative_kl
from riemb.geometry.grams import CosineQueries


class DiagonalKL(CosineQueries):
    name = "kl"
    energy = staticmethod(negative_kl)

    def of_gram(self, gram: Tensor) -> Tensor:
        raise TypeError("a diagonal Gaussian's similarity is not a function of AᵀB")

    def __call__(self, a: Tensor, b: Tensor) -> Tensor:
        squares = (a[..., 0] - b[..., 0]).square()
        return self.energy(squares, a[..., 1] * 2**0.5, b[..., 1] * 2**0.5, 1).sum(-1)

    def pairwise(self, a: Tensor, b: Tensor) -> Tensor:
        return self(a.unsqueeze(-3), b.unsqueeze(-4))


class DiagonalLikelihood(DiagonalKL):
    name = "expected_likelihood"
    energy = staticmethod(log_likelihood)


class DiagonalGaussian(Gaussian):
    """Gaussians with a variance for each coordinate, as `(d, 2)` points."""

    name = "diagonal_gaussian"
    similarities = (DiagonalKL, DiagonalLikelihood)
    vectors_only = rotation_invariant = False
    extra_rows, extra_columns = 0, 1
    _bound = 0.28  # variances from 0.67 to 1.5
    _fused_step = None  # type: ignore[assignment]

    def __init__(self, dim: int, rank: int = 2) -> None:
        if rank != 2:
            raise InputError("a diagonal Gaussian has one column of variances, so the rank is 1")
        super().__init__(dim, rank)

    def variances(self, points: Tensor) -> Tensor:
        """The `(..., d)` variances of `(..., d, 2)` points."""
        return (points[..., 1] * 2**0.5).exp()

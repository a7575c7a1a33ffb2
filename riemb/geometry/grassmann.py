"""The Grassmannian, with s(A, B) = ‖AᵀB‖_F = √Σ cos²θᵢ (thesis, chapter 4)."""

import math

import torch
from torch import Tensor

from riemb.geometry.manifold import MatrixManifold
from riemb.geometry.similarity import Side, Similarity, frobenius_norm
from riemb.geometry.spectral import matrix_function


class PrincipalAngles(Similarity):
    """φ(M) = ‖M‖_F. The distance is the projection metric, ‖AAᵀ − BBᵀ‖_F / √2."""

    name = "principal_angles"

    def of_gram(self, gram: Tensor) -> Tensor:
        return frobenius_norm(gram)

    def of_self(self, points: Tensor) -> Tensor:
        return frobenius_norm(points)

    def upper_bound(self, rank_a: int, rank_b: int) -> float:
        return math.sqrt(min(rank_a, rank_b))

    def _squared_distance(self, score: Tensor, a: Side, b: Side) -> Tensor:
        # s(A, A)² is A's rank, less any zero columns, such as a short sentence's subspace has.
        return (a.own.square() + b.own.square()) / 2 - score.square()


class Grassmann(MatrixManifold):
    """Subspaces of dimension `rank` in `dim` dimensions, each held as an orthonormal basis.

    Tangent vectors at X satisfy XᵀU = 0. The retraction is Gram-Schmidt: the Q of the QR
    decomposition whose R has a positive diagonal.
    """

    name = "grassmann"
    similarities = (PrincipalAngles,)
    ignores_basis = True
    _fused_step = "orthonormal"

    def projx(self, x: Tensor) -> Tensor:
        # torch.linalg.qr loops over the batch on CUDA.
        basis: list[Tensor] = []
        for column in self.unflatten(x).unbind(-1):
            # The second pass restores the orthogonality lost on nearly dependent columns.
            for earlier in basis * 2:
                column = column - (earlier * column).sum(-1, keepdim=True) * earlier
            basis.append(column / torch.linalg.vector_norm(column, dim=-1, keepdim=True))
        return torch.cat(basis, -1)

    def proju(self, x: Tensor, u: Tensor) -> Tensor:
        basis, vector = self.unflatten(x), self.unflatten(u)
        return self.flatten(vector - basis @ (basis.mT @ vector))

    def expmap(self, x: Tensor, u: Tensor) -> Tensor:
        """X cos Θ + U sinc Θ with Θ² = UᵀU, which needs no decomposition of a tall matrix."""
        start, direction = self.unflatten(x), self.unflatten(u)
        squares = direction.double().mT @ direction.double()
        cosine = matrix_function(squares, lambda square: _angle(square).cos()).to(x)
        sinc = matrix_function(squares, lambda square: _angle(square).sin() / _angle(square)).to(x)
        return self.flatten(start @ cosine + direction @ sinc)

    def logmap(self, x: Tensor, y: Tensor) -> Tensor:
        rotation, away, angles = self._principal(x.detach(), y.detach())
        value = self.flatten((away / torch.sinc(angles / math.pi).unsqueeze(-2)) @ rotation.mT)
        if not (torch.is_grad_enabled() and (x.requires_grad or y.requires_grad)):
            return value
        # The SVD gives the value even at a right angle, but no gradient where two angles are equal.
        smooth = self._smooth_logmap(x.double(), y.double()).to(value)
        return value + (smooth - smooth.detach())

    def dist(self, x: Tensor, y: Tensor, *, keepdim: bool = False) -> Tensor:
        """The geodesic distance: the norm of the principal angles."""
        return torch.linalg.vector_norm(self.logmap(x, y), dim=-1, keepdim=keepdim)

    def _smooth_logmap(self, x: Tensor, y: Tensor) -> Tensor:
        """(Y − XM) Mᵀ Θ / (sin Θ cos Θ), with M = XᵀY and cos² Θ = MMᵀ."""
        start, end = self.unflatten(x), self.unflatten(y)
        overlap = start.mT @ end

        def stretch(cosine_square: Tensor) -> Tensor:
            sine, cosine = _angle(1 - cosine_square), _angle(cosine_square)
            return torch.atan2(sine, cosine) / (sine * cosine)

        scales = matrix_function(overlap @ overlap.mT, stretch)
        return self.flatten((end - start @ overlap) @ overlap.mT @ scales)

    def _principal(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """X's rotation to its principal vectors, the part of Y's outside X, and the angles."""
        start, end = self.unflatten(x), self.unflatten(y)
        left, cosines, right = torch.linalg.svd(start.mT @ end)
        away = end @ right.mT - (start @ left) * cosines.unsqueeze(-2)
        return left, away, torch.atan2(torch.linalg.vector_norm(away, dim=-2), cosines)


def _angle(square: Tensor) -> Tensor:
    """The root, kept just above 0, where the functions that take it are smooth but it is not."""
    return (square.clamp_min(0) + 1e-14).sqrt()

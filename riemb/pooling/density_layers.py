"""The pooling of `pooling.py` and the search score, with gradients."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from riemb.errors import InputError
from riemb.geometry.spectral import eigh
from riemb.pooling.pool import fixed_signs

# An eigenvalue below this share of the first counts as 0, where its root has no derivative.
_NOISE = 1e-10
# At the cut after r eigenvalues, a gap counts as at least this share of the larger one.
_LEAST_GAP = 1e-3


class DensityPooling(nn.Module):
    """Pools `(batch, tokens, in_features)` vectors into the `(batch, dim, rank)` factors U of UUᵀ.

    Each token goes through the learnt linear `projection` and is scaled to length 1. The density
    has the first `rank` eigenvectors of Σ c² wwᵀ, for the tokens w and their weights c. Its
    eigenvalues are in proportion to the square roots of that sum's, and its trace is 1.

    U's columns are orthogonal, strongest first. Those that a short text cannot fill are zero.
    Gradients stay finite at repeated eigenvalues, and the result is float32 under autocast.
    """

    def __init__(self, in_features: int, dim: int, rank: int) -> None:
        super().__init__()
        if not 1 <= rank <= dim or in_features < 1:
            raise InputError(
                f"expected 1 ≤ rank ≤ dim and 1 ≤ in_features, got rank={rank}, dim={dim} and "
                f"in_features={in_features}"
            )
        self.in_features, self.dim, self.rank = in_features, dim, rank
        self.projection = nn.Linear(in_features, dim)
        (nn.init.eye_ if dim == in_features else nn.init.orthogonal_)(self.projection.weight)
        nn.init.zeros_(self.projection.bias)

    def project(self, tokens: Tensor) -> Tensor:
        """The `(..., dim)` unit vectors that are pooled. `density_score` takes a query's."""
        return _units(self.projection(tokens))

    def forward(self, tokens: Tensor, weights: Tensor | None = None) -> Tensor:
        """`weights` is a `(batch, tokens)` mask, or a weight for each token. Padding weighs 0."""
        if tokens.ndim != 3 or tokens.shape[2] != self.in_features:
            raise InputError(
                f"expected tokens of shape (batch, tokens, {self.in_features}), got "
                f"{tuple(tokens.shape)}"
            )
        weights = _checked_weights(weights, tokens)[..., None]
        projected = self.projection(tokens.masked_fill(weights == 0, 0))  # padding may be NaN
        with torch.autocast(tokens.device.type, enabled=False):
            vectors = _units(projected)
            rows = vectors.double() * weights
            resolution = torch.finfo(projected.dtype).eps ** 0.5
            roots = _LeadingRoots.apply(rows.mT @ rows, self.rank, resolution)
            return _units(roots.flatten(1)).view_as(roots).to(vectors)


def density_score(queries: Tensor, factors: Tensor, weights: Tensor | None = None) -> Tensor:
    """The weighted mean of ‖Eᵀq‖² over a query's tokens q, for a basis E of a density's span.

    `queries` are `(n, tokens, dim)` unit vectors, and `weights` their `(n, tokens)` mask or
    weights. For `(m, dim, rank)` factors, the scores are `(n, m)`, between 0 and 1.
    """
    if not queries.ndim == factors.ndim == 3 or queries.shape[2] != factors.shape[1]:
        raise InputError(
            "expected queries of shape (n, tokens, dim) and factors of shape (m, dim, rank), got "
            f"{tuple(queries.shape)} and {tuple(factors.shape)}"
        )
    weights = _checked_weights(weights, queries)
    with torch.autocast(queries.device.type, enabled=False):
        columns = _units(factors.mT.double())
        jitter = _NOISE * torch.eye(columns.shape[1]).to(columns)  # for columns that are zero
        lower = torch.linalg.cholesky_ex(columns @ columns.mT + jitter).L
        bases = torch.linalg.solve_triangular(lower, columns, upper=False)
        tokens = _precise(queries.masked_fill(weights[..., None] == 0, 0))
        spans = torch.einsum("ntd,mrd->nmtr", tokens, bases.to(tokens)).square().sum(3)
        return torch.einsum("nmt,nt->nm", spans, normalize(weights.to(spans), p=1))


class _LeadingRoots(torch.autograd.Function):
    """V Λ^¼ for the first eigenpairs of float64 matrices V Λ Vᵀ.

    The gradient has two parts. That of the matrix function V Λ^¼ Vᵀ needs no gap between the kept
    eigenvalues. The other turns their eigenvectors among themselves, which leaves UUᵀ as it is. It
    divides by their gaps, so it is left out where a gap is below the `resolution`.
    """

    @staticmethod
    def forward(context: Any, matrices: Tensor, rank: int, resolution: float) -> Tensor:
        values, vectors = (part.flip(-1) for part in eigh(matrices))
        vectors = fixed_signs(vectors)
        roots = torch.where(values > _NOISE * values[:, :1], values, 0) ** 0.25
        roots[:, rank:] = 0
        context.resolution = resolution
        context.save_for_backward(values, vectors, roots)
        return (vectors * roots[:, None])[..., :rank]

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        (values, vectors, roots), rank = context.saved_tensors, gradient.shape[-1]
        a, b, own = roots[:, :, None], roots[:, None, :rank], values[:, None, :rank]
        gaps = own - values[:, :, None]
        # This is (b − a) / (b⁴ − a⁴), without the cancellation.
        among_kept = 1 / ((a + b) * (a * a + b * b))
        among_kept += torch.where(gaps.abs() > context.resolution * own, a / gaps, 0)
        quotients = torch.where(a > 0, among_kept, b / gaps.maximum(_LEAST_GAP * own))
        inner = quotients.masked_fill(b == 0, 0) * (vectors.mT @ gradient)
        half = vectors @ inner @ vectors[..., :rank].mT
        return (half + half.mT) / 2, None, None


def _checked_weights(weights: Tensor | None, tokens: Tensor) -> Tensor:
    if weights is not None and weights.shape != tokens.shape[:2]:
        raise InputError(
            f"expected a mask or weights of shape {tuple(tokens.shape[:2])}, got "
            f"{tuple(weights.shape)}"
        )
    return tokens.new_ones(tokens.shape[:2]) if weights is None else weights


def _precise(values: Tensor) -> Tensor:
    return values.to(torch.promote_types(values.dtype, torch.float32))


def _units(vectors: Tensor) -> Tensor:
    """Unlike `normalize`, it gives a zero vector a gradient of ordinary size."""
    vectors = _precise(vectors)
    lengths = torch.linalg.vector_norm(vectors, dim=-1, keepdim=True)
    return vectors / torch.where(lengths > 0, lengths, 1)

"""Pools a text's token vectors into a density.

    S = Σ c² w wᵀ   over the vectors w, with their weights c

The density UUᵀ has S's first r eigenvectors, eigenvalues in proportion to the square roots of S's,
and trace 1.
"""

import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from riemb.geometry.spectral import top_eigenpairs

# Up to so many tokens are decomposed in float64, as very unequal weights need. A longer text has
# enough strong directions for float32.
_MOST_PRECISE_TOKENS = 32
# An eigenvalue below this share of the first is rounding error.
_NOISE = {torch.float32: 1e-5, torch.float64: 1e-13}


def pool(vectors: Tensor, weights: Tensor, rank: int) -> Tensor:
    """The `(n, d, rank)` factors U of `(n, tokens, d)` vectors with `(n, tokens)` weights.

    U's columns are orthogonal, strongest first. Those that a short text cannot fill are zero.
    """
    rows = vectors * weights[..., None]
    rows = rows.double() if rows.shape[1] <= max(_MOST_PRECISE_TOKENS, 2 * rank) else rows
    values, axes = principal_axes(rows, rank)
    shares = torch.where(values > _NOISE[values.dtype] * values[:, :1], values, 0).sqrt()
    factors = fixed_signs(axes) * normalize(shares, p=1, dim=1, eps=1e-30).sqrt()[:, None]
    return pad(factors, (0, rank - factors.shape[-1])).to(vectors)


def fixed_signs(axes: Tensor) -> Tensor:
    """An eigenvector's sign is arbitrary, so this makes its largest entry positive."""
    return axes * axes.gather(1, axes.abs().argmax(1, keepdim=True)).sign()


def principal_axes(rows: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """The largest eigenvalues of XᵀX for `(n, tokens, d)` matrices X, and their eigenvectors."""
    if rows.shape[1] >= rows.shape[2]:
        return top_eigenpairs(rows.mT @ rows, count)
    values, axes = top_eigenpairs(rows @ rows.mT, count)  # smaller, with the same eigenvalues
    return values, normalize(rows.mT @ axes, dim=1, eps=1e-30)


def within_spans(vectors: Tensor, factors: Tensor) -> Tensor:
    """‖Eᵀq‖² for `(n, d)` vectors and `(m, d, r)` factors with orthogonal columns: `(n, m)`."""
    columns = factors.mT.flatten(0, 1)
    squares = torch.linalg.vector_norm(columns, dim=1).square()
    parts = (vectors @ columns.T).square_().mul_(torch.where(squares > 0, 1 / squares, 0))
    return parts.unflatten(1, (len(factors), factors.shape[-1])) @ parts.new_ones(factors.shape[-1])

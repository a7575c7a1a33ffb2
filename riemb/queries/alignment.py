"""The orthogonal map that best turns one model's points into another's."""

import torch
from torch import Tensor

_ROUNDS = 200
_SETTLED = 1e-9


def best_rotation(points: Tensor, reference: Tensor, ignores_basis: bool) -> Tensor:
    """The orthogonal `(d, d)` Q that brings `(n, d, r)` points QX nearest to the reference's Y."""
    x, y = points.double(), reference.to(points.device).double()
    if not ignores_basis:
        return _polar(y.sum(-1).T @ x.sum(-1))

    # Only XXᵀ counts, so maximise Σ ‖YᵀQX‖². Its gradient is Σ YYᵀ Q XXᵀ.
    def gradient(q: Tensor) -> Tensor:
        return torch.einsum("ndr,ner->de", y @ (y.mT @ (q @ x)), x)

    # Among all matrices of norm 1, power iteration finds the maximum from any start. Its polar
    # factor is the start among the orthogonal ones, where there are local maxima.
    q = torch.randn(x.shape[1], x.shape[1], generator=torch.Generator().manual_seed(0)).to(x)
    for scaled in (lambda m: m / m.norm()), _polar:
        for _ in range(_ROUNDS):
            before, q = q, scaled(gradient(q))
            if (q - before).norm() < _SETTLED:
                break
        q = _polar(q)
    # Q and −Q are the same map of such points; take the one that is nearer to no turn.
    return q if q.trace() >= 0 else -q


def _polar(matrix: Tensor) -> Tensor:
    left, _, right = torch.linalg.svd(matrix)
    return left @ right

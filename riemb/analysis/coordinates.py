"""Plain coordinates whose distances follow a model's own similarity, for other tools."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from riemb.geometry import MatrixManifold, Similarity

_LANDMARKS, _BLOCK_ROWS = 1000, 256
_LEAST_SHARE = 1e-4


def as_kernel(scores: Tensor, own: Tensor) -> Tensor:
    """Similarities as they are, but exp(−distance) where the points' `own` show a −distance."""
    return scores.exp() if (own <= 0).all() else scores


def faithful_coordinates(
    manifold: MatrixManifold, similarity: Similarity, points: Tensor
) -> Tensor:
    """`(n, width)` for `(n, d, r)` points: the more similar two points, the nearer their rows.

    That is exact for vectors, and for similarities that are ‖AᵀB‖_F. Any other is taken for a
    kernel, and approximated through up to a thousand of the points (Nyström's method).
    """
    landmarks = points[:: -(-len(points) // _LANDMARKS)]
    if not similarity.is_own and manifold.has_vectors:
        few = landmarks[:_BLOCK_ROWS]
        units = normalize(manifold.vectors(few), dim=1)
        is_cosine = torch.allclose(similarity.pairwise_query(few, few), units @ units.T, atol=1e-4)
        if is_cosine or similarity.is_column_mean:
            return normalize(manifold.vectors(points), dim=1)
    if not (similarity.is_own or similarity.sums_singular_values) and manifold.ignores_basis:
        blocks = points.split(_BLOCK_ROWS)
        return torch.cat([normalize(manifold.invariant_features(b), dim=1).cpu() for b in blocks])
    own = similarity.query(landmarks, landmarks).cpu()

    def kernel(some: Tensor) -> Tensor:
        blocks = some.split(_BLOCK_ROWS)
        scores = torch.cat([similarity.pairwise_query(block, landmarks).cpu() for block in blocks])
        return as_kernel(scores, own)

    values, vectors = torch.linalg.eigh(kernel(landmarks))
    kept = values > _LEAST_SHARE * values[-1]
    return kernel(points) @ (vectors[:, kept] / values[kept].sqrt())

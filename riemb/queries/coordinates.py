"""Plain coordinates whose distances follow a model's own similarity, for other tools."""

import torch
from torch import Tensor
from torch.nn.functional import normalize

from riemb.geometry import MatrixManifold, Similarity

_LANDMARKS, _BLOCK_ROWS = 1000, 256
_LEAST_SHARE = 1e-4


def faithful_coordinates(
    manifold: MatrixManifold, similarity: Similarity, points: Tensor
) -> Tensor:
    """`(n, width)` for `(n, d, r)` points: the more similar two points, the nearer their rows.

    That is exact for vectors, and for similarities that are ‖AᵀB‖_F. Any other is taken for a
    kernel, and approximated through up to a thousand of the points (Nyström's method).
    """
    if not similarity.is_own and manifold.has_vectors:
        return normalize(manifold.vectors(points), dim=1)
    if not (similarity.is_own or similarity.sums_singular_values) and manifold.ignores_basis:
        blocks = points.split(_BLOCK_ROWS)
        return torch.cat([normalize(manifold.invariant_features(b), dim=1).cpu() for b in blocks])
    landmarks = points[:: -(-len(points) // _LANDMARKS)]

    def kernel(some: Tensor) -> Tensor:
        blocks = some.split(_BLOCK_ROWS)
        return torch.cat([similarity.pairwise_query(block, landmarks).cpu() for block in blocks])

    values, vectors = torch.linalg.eigh(kernel(landmarks))
    kept = values > _LEAST_SHARE * values[-1]
    return kernel(points) @ (vectors[:, kept] / values[kept].sqrt())

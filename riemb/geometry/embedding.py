"""A table whose rows are points of a manifold."""

from typing import Any, Self

import geoopt
import torch
from torch import Tensor, nn

from riemb.errors import InputError
from riemb.geometry.manifold import MatrixManifold


class ManifoldEmbedding(nn.Module):
    """Looks up `(..., d, r)` points by row number, differentiably.

    `weight` is a `geoopt.ManifoldParameter` of shape `(rows, r·d)`. With `sparse` set, its
    gradient is sparse, as geoopt's `SparseRiemannian` optimizers need.
    """

    def __init__(self, manifold: MatrixManifold, points: Tensor, *, sparse: bool = False) -> None:
        """Hold `points`, of shape `(rows, d, r)`."""
        super().__init__()
        if points.ndim != 3 or points.shape[1:] != (manifold.dim, manifold.rank):
            raise InputError(
                f"expected points of shape (rows, {manifold.dim}, {manifold.rank}), "
                f"got {tuple(points.shape)}"
            )
        self.manifold = manifold
        self.sparse = sparse
        flat = manifold.flatten(points.detach()).contiguous()
        self.weight = geoopt.ManifoldParameter(flat, manifold=manifold)

    @classmethod
    def random(
        cls, manifold: MatrixManifold, rows: int, generator: torch.Generator | None = None
    ) -> "ManifoldEmbedding":
        """A float32 table of the manifold's starting points."""
        size = (rows, manifold.dim * manifold.rank)
        flat = manifold.random(*size, dtype=torch.float32, generator=generator)
        return cls(manifold, manifold.unflatten(flat))

    @property
    def points(self) -> Tensor:
        """The whole table as a `(rows, d, r)` view, outside autograd."""
        return self.manifold.unflatten(self.weight.detach())

    def forward(self, ids: Tensor | int | list[int]) -> Tensor:
        rows = torch.as_tensor(ids, device=self.weight.device)
        flat = nn.functional.embedding(rows, self.weight, sparse=self.sparse)
        return self.manifold.unflatten(flat)

    def __setattr__(self, name: str, value: Any) -> None:
        # `load_state_dict(assign=True)` would leave a plain parameter.
        super().__setattr__(name, self._on_manifold(value) if name == "weight" else value)

    def _apply(self, *arguments: Any, **options: Any) -> Self:
        # So would a move to the meta device.
        super()._apply(*arguments, **options)
        self.weight = self.weight
        return self

    def _on_manifold(self, weight: Tensor) -> Tensor:
        if isinstance(weight, geoopt.ManifoldParameter):
            return weight
        return geoopt.ManifoldParameter(weight.detach(), self.manifold, weight.requires_grad)

    def __len__(self) -> int:
        return len(self.weight)

    def extra_repr(self) -> str:
        return f"rows={len(self)}"

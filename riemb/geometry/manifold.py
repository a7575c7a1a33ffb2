"""The base of riemb's manifolds: d × r matrices that geoopt sees as flat vectors."""

from typing import ClassVar

import geoopt
import torch
from torch import Tensor

from riemb.errors import InputError
from riemb.geometry.similarity import Similarity

# Each pair of square matrices costs a decomposition.
_LARGEST_SQUARE = 32
_STEP_METHODS = ("projx", "proju", "egrad2rgrad", "retr", "retr_transp", "transp", "inner", "norm")


class MatrixManifold(geoopt.Manifold):
    """A manifold of `dim × rank` matrices with the Frobenius metric.

    geoopt's sparse optimizers take 2-D tables only, so every geoopt method here works on flat
    `(..., rank·dim)` tensors with each column contiguous. `unflatten` and `flatten` convert to
    and from `(..., dim, rank)`.

    A subclass gives `name`, `similarities` (the first is the default), `projx`, `proju`,
    `expmap`, `logmap` and `dist`. It sets `ignores_basis` if X and XQ are the same point for every
    orthogonal Q, so that only XXᵀ counts.
    """

    ndim = 1
    reversible = False
    similarities: ClassVar[tuple[type[Similarity], ...]] = ()
    vectors_only: ClassVar[bool] = False
    ignores_basis: ClassVar[bool] = False
    # Whether rotating all points alike leaves their similarities as they are.
    rotation_invariant: ClassVar[bool] = True
    # A point may have rows beyond the model's d, such as a bias, and columns beyond its rank, such
    # as a mean. `dim` and `rank` count them.
    extra_rows: ClassVar[int] = 0
    extra_columns: ClassVar[int] = 0
    # In hyperbolic space, the noise of each step carries a point outwards, to the edge of float32.
    is_hyperbolic: ClassVar[bool] = False
    has_chord_distance: ClassVar[bool] = False  # its distance is that of the space around it
    _fused_step: ClassVar[str | None] = None

    def __init__(self, dim: int, rank: int = 1) -> None:
        super().__init__()
        if dim < 1 or rank < 1:
            raise InputError(f"the dimension and rank must be at least 1, got {dim} and {rank}")
        if self.vectors_only and rank != 1:
            raise InputError(
                f"points of the {self.name} manifold are vectors, so the rank must be 1, not "
                f"{rank}; the grassmann and long_matrix models take higher ranks"
            )
        if rank > dim:
            raise InputError(f"the rank ({rank}) cannot exceed the dimension ({dim})")
        self.dim = dim
        self.rank = rank

    @classmethod
    def point_shapes(cls, dim: int, r1: int, r2: int | None) -> tuple[int, int, int | None]:
        """The points' rows, and the columns of words and documents, for a model's settings."""
        return dim + cls.extra_rows, r1 + cls.extra_columns, r2 and r2 + cls.extra_columns

    def unflatten(self, x: Tensor) -> Tensor:
        """View `(..., rank·dim)` as `(..., dim, rank)`."""
        return x.unflatten(-1, (self.rank, self.dim)).mT

    def flatten(self, points: Tensor) -> Tensor:
        """Turn `(..., dim, rank)` into `(..., rank·dim)`."""
        return points.mT.flatten(-2)

    @property
    def has_vectors(self) -> bool:
        return type(self).vectors is not MatrixManifold.vectors

    def for_contexts(self) -> "MatrixManifold":
        """The manifold of the context table, for words on this one."""
        return self

    @property
    def fused_step(self) -> str | None:
        """The name of the fused engines' projection and retraction for it, if they have one.

        A subclass keeps its parent's for as long as it overrides nothing that a step uses.
        """
        kind = type(self)
        parent = next(base for base in kind.__mro__ if "_fused_step" in vars(base))
        unchanged = all(getattr(kind, name) is getattr(parent, name) for name in _STEP_METHODS)
        return self._fused_step if unchanged else None

    def invariant_features(self, points: Tensor) -> Tensor:
        """Numbers for each `(..., dim, r)` point that do not depend on which basis stands for it.

        Where only XXᵀ counts, they are its upper triangle, scaled so that their dot product is
        tr(XXᵀYYᵀ). Other points give their signed vector, or else their entries.
        """
        if not self.ignores_basis:
            return self.vectors(points) if self.has_vectors else self.flatten(points)
        rows, columns = torch.triu_indices(self.dim, self.dim, device=points.device)
        return (points @ points.mT)[..., rows, columns] * (1 + (rows != columns).to(points)).sqrt()

    def analogy(self, a: Tensor, b: Tensor, c: Tensor) -> Tensor:
        """What is to c as b is to a, for signed `(..., dim, 1)` vectors."""
        return b - a + c

    def entailment(self, narrow: Tensor, broad: Tensor, ranked: Tensor) -> Tensor:
        """How far each `narrow` point is a kind of its `broad` one, if the geometry can say.

        `ranked` holds the points of all words, most frequent first.
        """
        raise InputError(f"points of the {self.name} manifold have no breadth")

    def vectors(self, points: Tensor) -> Tensor:
        """A signed `(..., dim)` vector for each `(..., dim, rank)` point, if there is one."""
        raise InputError(
            f"points of the {self.name} manifold have no signed vector, so they cannot be added "
            "or subtracted; use model=jose, long_matrix or lie"
        )

    def random(
        self,
        *size: int,
        dtype: torch.dtype | None = None,
        device: torch.device | str | None = None,
        generator: torch.Generator | None = None,
    ) -> geoopt.ManifoldTensor:
        """Starting points, uniform on a compact manifold. `size` ends with `rank·dim`."""
        shape = geoopt.utils.size2shape(*size)
        self._assert_check_shape(shape, "x")
        noise = torch.randn(shape, dtype=dtype, device=device, generator=generator)
        return geoopt.ManifoldTensor(self.start_from(noise), manifold=self)

    def start_from(self, noise: Tensor) -> Tensor:
        """The starting points that this standard normal noise stands for."""
        return self.projx(noise)

    def inner(
        self, x: Tensor, u: Tensor, v: Tensor | None = None, *, keepdim: bool = False
    ) -> Tensor:
        u, v, _ = torch.broadcast_tensors(u, u if v is None else v, x)
        return (u * v).sum(-1, keepdim=keepdim)

    def egrad2rgrad(self, x: Tensor, u: Tensor) -> Tensor:
        return self.proju(x, u)

    def retr(self, x: Tensor, u: Tensor) -> Tensor:
        return self.projx(x + u)

    def transp(self, x: Tensor, y: Tensor, v: Tensor) -> Tensor:
        return self.proju(y, v)

    def extra_repr(self) -> str:
        return f"dim={self.dim}, rank={self.rank}"

    def _check_shape(self, shape: tuple[int, ...], name: str) -> tuple[bool, str | None]:
        if len(shape) > 0 and shape[-1] == self.dim * self.rank:
            return True, None
        return False, (
            f"`{name}` has shape {tuple(shape)}, but its last axis must hold a flattened "
            f"{self.dim} × {self.rank} matrix"
        )

    def _check_point_on_manifold(
        self, x: Tensor, *, atol: float = 1e-5, rtol: float = 1e-5
    ) -> tuple[bool, str | None]:
        return _agree(x, self.projx(x), "the manifold", atol, rtol)

    def _check_vector_on_tangent(
        self, x: Tensor, u: Tensor, *, atol: float = 1e-5, rtol: float = 1e-5
    ) -> tuple[bool, str | None]:
        return _agree(u, self.proju(x, u), "the tangent space", atol, rtol)


def square_shape(name: str, dim: int, r1: int, r2: int | None) -> tuple[int, int, int | None]:
    """`MatrixManifold.point_shapes` for square matrices."""
    if not {r1, r2} <= {None, 1, dim}:
        raise InputError(
            f"points of {name} are square matrices, so they have no ranks to set or to sweep; "
            "model.dim is their size"
        )
    if dim > _LARGEST_SQUARE:
        raise InputError(
            f"points of {name} are d × d matrices, and {dim} × {dim} is too large to train; "
            f"model.dim must be at most {_LARGEST_SQUARE}"
        )
    return dim, dim, r2 and dim


def _agree(
    value: Tensor, projected: Tensor, target: str, atol: float, rtol: float
) -> tuple[bool, str | None]:
    if torch.allclose(value, projected, atol=atol, rtol=rtol):
        return True, None
    gap = (value - projected).abs().max().item()
    return False, f"projecting onto {target} moves an entry by {gap:.3g}"

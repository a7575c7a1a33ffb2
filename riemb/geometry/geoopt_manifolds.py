"""geoopt's manifolds, and users' subclasses of them, as manifolds of riemb."""

import copy
from abc import abstractmethod
from typing import Any, ClassVar

import geoopt
import torch
from torch import Tensor

from riemb.errors import InputError
from riemb.geometry.distances import Chord, DistanceForm, Geodesic, SquaredGeodesic, form_of
from riemb.geometry.geoopt_records import Record, built_from, name_of, record_of
from riemb.geometry.manifold import MatrixManifold, square_shape
from riemb.geometry.point_distances import ManifoldDistance, SquaredManifoldDistance
from riemb.geometry.similarity import root
from riemb.geometry.sphere import Cosine

_SQUARE = geoopt.SymmetricPositiveDefinite, geoopt.BirkhoffPolytope


class GeooptManifold(MatrixManifold):
    """A geoopt manifold of vectors or matrices, with similarities of your own.

    A subclass gives `name`, `similarities` and `base`. For the manifold's own distance, none is
    needed: `manifold=` takes the geoopt manifold itself.
    """

    vectors_only = True

    def __init__(self, dim: int, rank: int = 1) -> None:
        super().__init__(dim, rank)
        base = self._base_on(torch.device("cpu"))
        fits, reason = base.check_point(self._shaped(torch.empty(dim * rank)), explain=True)
        if not fits:
            raise InputError(f"{self.name} has no points of this shape: {reason}")

    @abstractmethod
    def base(self) -> geoopt.Manifold: ...

    @property
    def distance_form(self) -> DistanceForm | None:
        return form_of(self._base_on(torch.device("cpu")), self.dim)

    def start_from(self, noise: Tensor) -> Tensor:
        """Near the origin, or anywhere on a compact manifold."""
        small = self._shaped(noise / (10 * self.dim**0.5))
        return self._flat(_start(self._base_on(noise.device), small))

    def projx(self, x: Tensor) -> Tensor:
        return self._flat(self._call("projx", x))

    def proju(self, x: Tensor, u: Tensor) -> Tensor:
        return self._flat(self._call("proju", x, u))

    def egrad2rgrad(self, x: Tensor, u: Tensor) -> Tensor:
        return self._flat(self._call("egrad2rgrad", x, u))

    def inner(
        self, x: Tensor, u: Tensor, v: Tensor | None = None, *, keepdim: bool = False
    ) -> Tensor:
        vectors = (u,) if v is None else (u, v)
        products = self._flat(self._call("inner", x, *vectors, keepdim=True)).sum(-1, keepdim)
        # On the hyperboloid, rounding can take a squared length below 0.
        return products.clamp_min(0) if v is None else products

    def retr(self, x: Tensor, u: Tensor) -> Tensor:
        return self._flat(self._call("retr", x, u))

    def retr_transp(self, x: Tensor, u: Tensor, v: Tensor) -> tuple[Tensor, Tensor]:
        point, vector = self._call("retr_transp", x, u, v)
        return self._flat(point), self._flat(vector)

    def transp(self, x: Tensor, y: Tensor, v: Tensor) -> Tensor:
        if not _defines(self._base_on(x.device), "transp"):
            return super().transp(x, y, v)
        return self._flat(self._call("transp", x, y, v))

    def expmap(self, x: Tensor, u: Tensor) -> Tensor:
        return self._flat(self._call("expmap", x, u))

    def logmap(self, x: Tensor, y: Tensor) -> Tensor:
        """Where geoopt has none, it is the chord's projection on the tangent space."""
        if not _defines(self._base_on(x.device), "logmap"):
            return self.proju(x, y - x)
        return self._flat(self._call("logmap", x, y))

    def dist(self, x: Tensor, y: Tensor, *, keepdim: bool = False) -> Tensor:
        """Where geoopt has none, it is the chord's length."""
        if not _defines(self._base_on(x.device), "dist"):
            return root((x - y).square().sum(-1, keepdim))
        distances = self._flat(self._call("dist", x, y, keepdim=True))
        return torch.linalg.vector_norm(distances, dim=-1, keepdim=keepdim)

    def _call(self, method: str, *flat: Tensor, **options: Any) -> Any:
        return getattr(self._base_on(flat[0].device), method)(*map(self._shaped, flat), **options)

    def _base_on(self, device: torch.device) -> Any:
        """Tables on several devices share a manifold, so each device has a copy of its numbers."""
        bases = self.__dict__.setdefault("_bases", {})
        if device not in bases:
            bases[device] = copy.deepcopy(self.base()).requires_grad_(False).to(device)
        return bases[device]

    def _shaped(self, flat: Tensor) -> Tensor:
        return self.unflatten(flat) if self._base_on(flat.device).ndim == 2 else flat

    def _flat(self, points: Tensor) -> Tensor:
        return self.flatten(points) if self._base_on(points.device).ndim == 2 else points

    def _load_from_state_dict(self, state: dict[str, Any], prefix: str, *others: Any) -> None:
        # Up to format 5, a `state_dict` held the base's curvature, which `base` gives anyway.
        for key in [key for key in state if key.startswith(f"{prefix}_base.")]:
            if "_base" not in self._modules:
                del state[key]
        super()._load_from_state_dict(state, prefix, *others)


class WrappedManifold(GeooptManifold):
    """What `wrapped` makes a subclass of."""

    given: ClassVar[Any]
    record: ClassVar[Record]
    needs_own_code: ClassVar[bool]  # whether the record names a class that is not geoopt's
    rotation_invariant = False

    @classmethod
    def point_shapes(cls, dim: int, r1: int, r2: int | None) -> tuple[int, int, int | None]:
        is_square = isinstance(cls.given, _SQUARE)
        return (
            square_shape(cls.name, dim, r1, r2) if is_square else super().point_shapes(dim, r1, r2)
        )

    def base(self) -> geoopt.Manifold:
        is_canonical = type(self.given) is geoopt.CanonicalStiefel
        return _LowRankCayley() if is_canonical else self.given

    def __reduce__(self) -> tuple[Any, ...]:
        stored = self.given if self.needs_own_code else self.record
        return wrapped_manifold, (stored, self.dim, self.rank)


def wrapped_manifold(stored: Any, dim: int, rank: int) -> WrappedManifold:
    """For a pickle, which holds a geoopt manifold or its record."""
    return wrapped(built_from(stored) if isinstance(stored, dict) else stored)(dim, rank)


def wrapped(base: Any) -> type[WrappedManifold]:
    """The class of riemb's manifolds that stand for this one of geoopt's."""
    record = record_of(base)
    _check_trainable(base, name_of(record))
    # Training then uses the very numbers that a run folder gives back.
    rebuilt = built_from(record)
    members = {
        "name": name_of(record),
        "given": base if rebuilt is None else rebuilt,
        "record": record,
        "needs_own_code": rebuilt is None,
        "similarities": _similarities(base),
        "vectors_only": base.ndim < 2,
        "is_hyperbolic": any(map(_is_hyperbolic, base.modules())),
        "has_chord_distance": not _defines(base, "dist"),
        "__module__": __name__,
    }
    if isinstance(base, geoopt.Sphere | geoopt.Euclidean) and base.ndim < 2:
        members["vectors"] = lambda self, points: points[..., 0]
    return type(type(base).__name__, (WrappedManifold,), members)


def _is_hyperbolic(part: Any) -> bool:
    is_ball = isinstance(part, geoopt.Stereographic) and part.k < 0
    return bool(is_ball) or isinstance(part, geoopt.Lorentz)


def _similarities(base: Any) -> tuple[type, ...]:
    if not _defines(base, "dist"):
        return (Chord,)
    if base.ndim == 2 or form_of(base, 2) is None:
        return ManifoldDistance, SquaredManifoldDistance
    if isinstance(base, geoopt.Sphere):
        return Geodesic, SquaredGeodesic, Cosine
    return Geodesic, SquaredGeodesic


def _check_trainable(base: Any, name: str) -> None:
    if any(weight.requires_grad for weight in base.parameters()):
        raise InputError(
            f"{name} has a learnable curvature or scale, and riemb learns only the points; make "
            "it a constant, and sweep over its values"
        )
    for part in base.modules():
        if getattr(part, "ndim", 0) > 2 or isinstance(
            part, geoopt.UpperHalf | geoopt.BoundedDomain
        ):
            raise InputError(f"points of {name} are not real vectors or matrices")
        if isinstance(part, geoopt.Sphere) and part.projector is not None:
            raise InputError("a sphere within a subspace is a smaller sphere; train that one")


def _defines(base: Any, method: str) -> bool:
    """Whether the manifold has this method, which geoopt's base class leaves out."""
    if isinstance(base, geoopt.ProductManifold):
        return all(_defines(factor, method) for factor in base.manifolds)
    if isinstance(base, geoopt.Scaled):
        return _defines(base.base, method)
    return getattr(type(base), method) is not getattr(geoopt.Manifold, method)


def _start(base: Any, noise: Tensor) -> Tensor:
    if isinstance(base, geoopt.ProductManifold):
        return base.pack_point(*map(_start, base.manifolds, base.unpack_tensor(noise)))
    if isinstance(base, geoopt.SymmetricPositiveDefinite):
        return base.projx(noise + torch.eye(noise.shape[-1]).to(noise))
    return base.projx(noise.exp() if isinstance(base, geoopt.BirkhoffPolytope) else noise)


class _LowRankCayley(geoopt.CanonicalStiefel):
    """geoopt's retraction, by a 2r × 2r solve in place of its d × d one (Wen and Yin, 2013).

    With U = [u, x] and V = [x, −u], it takes v to v + U (I − VᵀU / 2)⁻¹ Vᵀv.
    """

    def retr(self, x: Tensor, u: Tensor) -> Tensor:
        return self._turned(x, u, None)

    def retr_transp(self, x: Tensor, u: Tensor, v: Tensor) -> tuple[Tensor, ...]:
        return self._turned(x, u, torch.cat([x, v], -1)).chunk(2, -1)

    def proju(self, x: Tensor, u: Tensor) -> Tensor:
        return u - x @ (u.mT @ x)

    expmap, egrad2rgrad = retr, proju

    def _turned(self, x: Tensor, u: Tensor, v: Tensor | None) -> Tensor:
        """Without v, it is x, whose products are among those of VᵀU."""
        rank = x.shape[-1]
        rows = torch.cat(torch.broadcast_tensors(u.mT, x.mT), -2)

        def times_v_transposed(columns: Tensor) -> Tensor:
            by_u, by_x = (rows @ columns).chunk(2, -2)
            return torch.cat([by_x, -by_u], -2)

        products = times_v_transposed(rows.mT)
        left = torch.eye(2 * rank, dtype=x.dtype, device=x.device) - products / 2
        right = products[..., rank:] if v is None else times_v_transposed(v)
        shares = torch.linalg.solve_ex(left, right).result
        return (x if v is None else v) + (shares.mT @ rows).mT

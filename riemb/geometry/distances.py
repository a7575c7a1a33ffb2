"""Similarities that fall with a distance, in forms that the fused engines can trace.

On a space of constant curvature, the distance follows from aᵀb, aᵀa and bᵀb:

    sphere        arccos aᵀb
    hyperboloid   √k arcosh((a₀b₀ − Σ aᵢbᵢ) / k)
    stereographic 2 artan_k √(‖a − b‖² / (1 + 2k aᵀb + k² aᵀa bᵀb)), at curvature k

In a product, the factors' squared distances add up.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import geoopt
import torch
from torch import Tensor

from riemb.geometry.grams import GramSimilarity
from riemb.geometry.mobius import distance_from, distance_of_rise

# A distance has no slope at 0, so its square is kept above this.
_LEAST_SQUARE = 1e-12
_GREATEST_COSINE = 1 - 2**-22


class DistanceForm(NamedTuple):
    """A distance as a function of the dot products of some consecutive parts of two vectors."""

    parts: tuple[int, ...]  # their lengths
    distance: Callable[[Tensor, Tensor, Tensor], Tensor]  # of aᵀb, aᵀa and bᵀb, each (..., parts)


def _root(square: Tensor) -> Tensor:
    return square.clamp_min(_LEAST_SQUARE).sqrt()


def _on_the_sphere(ab: Tensor, aa: Tensor, bb: Tensor) -> Tensor:
    return ab[..., 0].clamp(-_GREATEST_COSINE, _GREATEST_COSINE).acos()


def _in_flat_space(ab: Tensor, aa: Tensor, bb: Tensor) -> Tensor:
    return _root(aa + bb - 2 * ab)[..., 0]


def _on_the_hyperboloid(k: float, ab: Tensor, aa: Tensor, bb: Tensor) -> Tensor:
    return k**0.5 * distance_of_rise((ab[..., 0] - ab[..., 1]) / k - 1)


def _in_the_projection(k: float, ab: Tensor, aa: Tensor, bb: Tensor) -> Tensor:
    if k == 0:
        return 2 * _in_flat_space(ab, aa, bb)
    ab, aa, bb = (abs(k) * products[..., 0] for products in (ab, aa, bb))
    if k < 0:
        return distance_from(ab, aa, bb) / (-k) ** 0.5
    return 2 * torch.atan2(_root(aa + bb - 2 * ab), _root(1 + 2 * ab + aa * bb)) / k**0.5


def _scaled(scale: float, form: DistanceForm, *products: Tensor) -> Tensor:
    return scale * form.distance(*products)


def _in_the_product(forms: list[DistanceForm], *products: Tensor) -> Tensor:
    counts = [len(form.parts) for form in forms]
    by_factor = zip(forms, *(part.split(counts, -1) for part in products), strict=True)
    squares = [form.distance(ab, aa, bb).square() for form, ab, aa, bb in by_factor]
    return _root(sum(squares[1:], squares[0]))


def hyperboloid_form(dim: int, k: float = 1.0) -> DistanceForm:
    return DistanceForm((1, dim - 1), partial(_on_the_hyperboloid, k))


def form_of(base: Any, dim: int) -> DistanceForm | None:
    """The form of a geoopt manifold's distance between vectors of this length, if it has one."""
    if isinstance(base, geoopt.Scaled):
        form = form_of(base.base, dim)
        return form and DistanceForm(form.parts, partial(_scaled, float(base.scale), form))
    # A subclass has its parent's form for as long as it has its parent's distance.
    distance = type(base).dist
    if distance is geoopt.Sphere.dist:
        return DistanceForm((dim,), _on_the_sphere)
    if distance is geoopt.Euclidean.dist:
        return DistanceForm((dim,), _in_flat_space)
    if distance is geoopt.Lorentz.dist:
        return hyperboloid_form(dim, float(base.k))
    if distance is geoopt.Stereographic.dist:
        return DistanceForm((dim,), partial(_in_the_projection, float(base.k)))
    if distance is geoopt.ProductManifold.dist:
        factors = zip(base.manifolds, base.slices, strict=True)
        found = [form_of(factor, place.stop - place.start) for factor, place in factors]
        forms = [form for form in found if form is not None]
        if len(forms) == len(found):
            parts = tuple(length for form in forms for length in form.parts)
            return DistanceForm(parts, partial(_in_the_product, forms))
    return None


class GramDistance(GramSimilarity):
    """A subclass gives `distance_of_grams`. Training uses `of_distance`, and queries −distance."""

    name = "distance"

    def distance_of_grams(self, ab: Tensor, aa: Tensor, bb: Tensor) -> Tensor:
        raise NotImplementedError

    def of_distance(self, distance: Tensor) -> Tensor:
        return -distance

    def of_grams(
        self, ab: Tensor, aa: Tensor, bb: Tensor, extra_a: Tensor, extra_b: Tensor
    ) -> Tensor:
        """Extra numbers are biases."""
        score = self.of_distance(self.distance_of_grams(ab, aa, bb))
        return score + extra_a[..., 0, 0] + extra_b[..., 0, 0] if self.extra_rows else score

    def distance(self, a: Tensor, b: Tensor) -> Tensor:
        return self.distance_of_grams(*self._grams(a, b)[:3])

    def pairwise_distance(self, a: Tensor, b: Tensor) -> Tensor:
        return self._for_all_pairs(lambda *grams: self.distance_of_grams(*grams[:3]), a, b)

    def query(self, a: Tensor, b: Tensor) -> Tensor:
        return -self.distance(a, b)

    def pairwise_query(self, a: Tensor, b: Tensor) -> Tensor:
        return -self.pairwise_distance(a, b)


class Geodesic(GramDistance):
    """Minus the distance of a manifold that has a `distance_form`."""

    def attach(self, manifold: Any) -> None:
        super().attach(manifold)
        self._form = manifold.distance_form
        self.parts = self._form.parts

    def distance_of_grams(self, ab: Tensor, aa: Tensor, bb: Tensor) -> Tensor:
        return self._form.distance(ab[..., 0, 0], aa[..., 0, 0], bb[..., 0, 0])


class SquaredGeodesic(Geodesic):
    name = "squared_distance"

    def of_distance(self, distance: Tensor) -> Tensor:
        return -distance.square()


class Chord(GramDistance):
    """−‖A − B‖, for a manifold that has no distance of its own, such as Stiefel's.

    Where the ranks differ, the narrower matrix's columns are repeated, so that every column trains.
    """

    def distance_of_grams(self, ab: Tensor, aa: Tensor, bb: Tensor) -> Tensor:
        rows, columns = ab.shape[-2:]
        pairs = [(at % rows, at % columns) for at in range(max(rows, columns))]
        squares = [aa[..., i, i] + bb[..., j, j] - 2 * ab[..., i, j] for i, j in pairs]
        return _root(sum(squares[1:], squares[0]))

    def upper_bound(self, rank_a: int, rank_b: int) -> float:
        """Distances between frames grow with the root of the rank."""
        return max(rank_a, rank_b) ** 0.5

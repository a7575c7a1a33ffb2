"""The built-in manifolds by name, and a model's choice among them."""

import pkgutil
from dataclasses import dataclass
from typing import Any

from riemb.geometry.grassmann import Grassmann
from riemb.geometry.groups import SPD, Euclidean, Rotation
from riemb.geometry.long_matrix import LongMatrix
from riemb.geometry.manifold import MatrixManifold
from riemb.geometry.similarity import Similarity
from riemb.geometry.spectahedron import Spectahedron
from riemb.geometry.sphere import Sphere

MANIFOLDS: dict[str, type[MatrixManifold]] = {
    kind.name: kind
    for kind in (Sphere, Grassmann, LongMatrix, Spectahedron, SPD, Rotation, Euclidean)
}


def find_manifold(manifold: str | type[MatrixManifold]) -> type[MatrixManifold]:
    """The built-in manifold of this name, or a user's own class once it is checked."""
    if isinstance(manifold, str):
        if manifold not in MANIFOLDS:
            raise ValueError(f"unknown manifold {manifold!r}; choose from {', '.join(MANIFOLDS)}")
        return MANIFOLDS[manifold]
    if not (isinstance(manifold, type) and issubclass(manifold, MatrixManifold)):
        raise ValueError(
            f"{manifold!r} is not a subclass of LieGroup, GeooptManifold or MatrixManifold"
        )
    if missing := [
        *sorted(manifold.__abstractmethods__),
        *["similarities"] * (not manifold.similarities),
    ]:
        raise ValueError(f"{manifold.__name__} must define {', '.join(missing)}")
    if not manifold.name or MANIFOLDS.get(manifold.name, manifold) is not manifold:
        raise ValueError(f"{manifold.__name__} must define a name of its own")
    return manifold


def import_manifold(target: str) -> type[MatrixManifold]:
    """The class at an import path that the user gave. Never call this on a path from a file."""
    try:
        found = pkgutil.resolve_name(target)
    except (ImportError, AttributeError, ValueError) as error:
        raise ValueError(f"cannot import manifold._target_={target}: {error}") from None
    return find_manifold(found)


@dataclass(frozen=True)
class Geometry:
    """Where words and documents live, and how they are compared."""

    words: MatrixManifold
    documents: MatrixManifold | None
    similarity: Similarity

    @classmethod
    def named(
        cls,
        manifold: str | type[MatrixManifold],
        dim: int,
        r1: int = 1,
        r2: int | None = None,
        similarity: str | None = None,
    ) -> "Geometry":
        """A geometry with `dim × r1` words and, given `r2`, `dim × r2` documents."""
        kind = find_manifold(manifold)
        offered = {option.name: option for option in kind.similarities}
        if similarity is not None and similarity not in offered:
            raise ValueError(
                f"the similarity {similarity!r} is not defined on the {kind.name} manifold, "
                f"which takes {' or '.join(offered)}"
            )

        def of_rank(key: str, rank: int) -> MatrixManifold:
            try:
                return kind(dim, rank)
            except ValueError as error:
                raise ValueError(f"{key}={rank} with dim={dim}: {error}") from None

        return cls(
            words=of_rank("r1", r1),
            documents=None if r2 is None else of_rank("r2", r2),
            similarity=offered[similarity or next(iter(offered))](),
        )

    def tables(self, words: int, documents: int) -> dict[str, tuple[MatrixManifold, int]]:
        """The manifold and the number of rows of each table of a model."""
        shapes = {"words": (self.words, words), "contexts": (self.words, words)}
        if self.documents is not None:
            shapes["documents"] = (self.documents, documents)
        return shapes

    def describe(self) -> dict[str, Any]:
        """The arguments of `named` that give this geometry."""
        return {
            "manifold": self.words.name,
            "dim": self.words.dim,
            "r1": self.words.rank,
            "r2": None if self.documents is None else self.documents.rank,
            "similarity": self.similarity.name,
        }

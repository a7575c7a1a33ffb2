"""The built-in manifolds by name, and the similarities that make sense on each."""

from dataclasses import dataclass
from typing import Any

from riemb.geometry.grassmann import Grassmann, PrincipalAngles
from riemb.geometry.long_matrix import ColumnMean, LongMatrix
from riemb.geometry.manifold import MatrixManifold
from riemb.geometry.similarity import Similarity
from riemb.geometry.sphere import Cosine, Sphere

# The first similarity of each manifold is its default.
_SIMILARITIES: dict[type[MatrixManifold], tuple[type[Similarity], ...]] = {
    Sphere: (Cosine,),
    Grassmann: (PrincipalAngles,),
    LongMatrix: (ColumnMean,),
}
MANIFOLDS = {manifold.name: manifold for manifold in _SIMILARITIES}


@dataclass(frozen=True)
class Geometry:
    """Where words and documents live, and how they are compared."""

    words: MatrixManifold
    documents: MatrixManifold | None
    similarity: Similarity

    @classmethod
    def named(
        cls,
        manifold: str,
        dim: int,
        r1: int = 1,
        r2: int | None = None,
        similarity: str | None = None,
    ) -> "Geometry":
        """A built-in geometry with `dim × r1` words and, given `r2`, `dim × r2` documents."""
        if manifold not in MANIFOLDS:
            raise ValueError(f"unknown manifold {manifold!r}; choose from {', '.join(MANIFOLDS)}")
        kind = MANIFOLDS[manifold]
        offered = {option.name: option for option in _SIMILARITIES[kind]}
        if similarity is not None and similarity not in offered:
            raise ValueError(
                f"the similarity {similarity!r} is not defined on the {manifold} manifold, "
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

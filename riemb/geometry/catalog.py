"""The built-in manifolds by name, and a model's choice among them."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import geoopt
import torch

from riemb.errors import InputError
from riemb.geometry.biased import Biased
from riemb.geometry.diagonal_gaussian import DiagonalGaussian
from riemb.geometry.elliptical import Elliptical
from riemb.geometry.gaussian import Gaussian
from riemb.geometry.geoopt_manifolds import wrapped
from riemb.geometry.grassmann import Grassmann
from riemb.geometry.groups import SPD, Euclidean, Rotation
from riemb.geometry.hyperbolic_ball import HyperbolicBall
from riemb.geometry.long_matrix import LongMatrix
from riemb.geometry.lorentz import Lorentz
from riemb.geometry.manifold import MatrixManifold
from riemb.geometry.poincare import PoincareBall
from riemb.geometry.poincare_discs import PoincareDiscs
from riemb.geometry.sense_columns import SenseColumns
from riemb.geometry.similarity import Similarity
from riemb.geometry.soft_subspaces import SoftSubspaces
from riemb.geometry.spectahedron import Frobenius, Spectahedron
from riemb.geometry.sphere import Cosine, Sphere

_BUILT_IN = (
    *(Sphere, Grassmann, LongMatrix, Spectahedron, SPD, Rotation, Euclidean, Biased),
    *(Lorentz, PoincareBall, PoincareDiscs, Gaussian, DiagonalGaussian, Elliptical, SenseColumns),
    *(HyperbolicBall, SoftSubspaces),
)
MANIFOLDS: dict[str, type[MatrixManifold]] = {kind.name: kind for kind in _BUILT_IN}


ManifoldChoice: TypeAlias = str | type | geoopt.Manifold


def find_manifold(manifold: ManifoldChoice) -> type[MatrixManifold]:
    """The class for a built-in name, a geoopt manifold, or a user's own class."""
    if isinstance(manifold, str):
        if manifold not in MANIFOLDS:
            raise InputError(f"unknown manifold {manifold!r}; choose from {', '.join(MANIFOLDS)}")
        return MANIFOLDS[manifold]
    if isinstance(manifold, MatrixManifold):
        manifold = type(manifold)
    if is_geoopt_class(manifold):
        manifold = instance_of(manifold, {})
    if isinstance(manifold, geoopt.Manifold):
        return wrapped(manifold)
    if not (isinstance(manifold, type) and issubclass(manifold, MatrixManifold)):
        raise InputError(
            f"{manifold!r} is no geoopt manifold, and is not a subclass of LieGroup, "
            "GeooptManifold or MatrixManifold"
        )
    missing = sorted(manifold.__abstractmethods__)
    if not manifold.similarities:
        missing.append("similarities")
    if missing:
        raise InputError(f"{manifold.__name__} must define {', '.join(missing)}")
    if not manifold.name or MANIFOLDS.get(manifold.name) in manifold.__mro__[1:]:
        raise InputError(f"{manifold.__name__} must define a name of its own")
    return manifold


def is_geoopt_class(kind: Any) -> bool:
    """Whether it is a class of manifolds in geoopt's form, and not in riemb's."""
    is_manifold = isinstance(kind, type) and issubclass(kind, geoopt.Manifold)
    return is_manifold and not issubclass(kind, MatrixManifold)


def instance_of(kind: Any, arguments: dict[str, Any]) -> Any:
    """As in Hydra, `_args_` holds the positional arguments."""
    named = {key: value for key, value in arguments.items() if key != "_args_"}
    try:
        return kind(*arguments.get("_args_", ()), **named)
    except (TypeError, ValueError) as error:
        raise InputError(f"cannot make a {kind.__name__} of these arguments: {error}") from None


def _own_similarity(kind: Any, *shapes: tuple[int, int]) -> Similarity:
    """An instance of a user's class, once it has scored matrices of these shapes."""
    if not (isinstance(kind, type) and issubclass(kind, Similarity)):
        raise InputError(f"{kind!r} is not a subclass of riemb.geometry.Similarity")
    if kind.__abstractmethods__:
        raise InputError(f"{kind.__name__} must define {', '.join(kind.__abstractmethods__)}")
    similarity = kind()
    for shape in shapes if similarity.is_function_of_gram else ():
        scores = similarity.of_gram(torch.full((2, 7, *shape), 0.1))
        if getattr(scores, "shape", None) != (2, 7):
            found = tuple(scores.shape) if isinstance(scores, torch.Tensor) else type(scores)
            raise InputError(
                f"{kind.__name__}.of_gram must give one score for each matrix, by reducing the "
                f"last two axes alone; for shape {(2, 7, *shape)} it gave {found}"
            )
    return similarity


@dataclass(frozen=True)
class Geometry:
    """Where words and documents live, and how they are compared."""

    words: MatrixManifold
    documents: MatrixManifold | None
    similarity: Similarity
    # For documents on a manifold of another kind than the words'.
    document_similarity: Similarity | None = None

    def __post_init__(self) -> None:
        self.similarity.attach(self.words)

    @classmethod
    def of_densities(cls, dim: int, rank: int) -> "Geometry":
        """Words on the sphere, and documents on the spectahedron."""
        if not 1 <= rank <= dim:
            raise InputError(f"a density's rank must be between 1 and d = {dim}, got {rank}")
        return cls(Sphere(dim), Spectahedron(dim, rank), Cosine(), Frobenius())

    @property
    def of_documents(self) -> Similarity:
        return self.document_similarity or self.similarity

    @classmethod
    def named(
        cls,
        manifold: ManifoldChoice,
        dim: int,
        r1: int = 1,
        r2: int | None = None,
        similarity: str | type[Similarity] | None = None,
        documents: tuple[str, str] | None = None,
    ) -> "Geometry":
        """A geometry with `dim × r1` words and, given `r2`, `dim × r2` documents.

        `documents` names their manifold and similarity, if those are not the words'.
        """
        if documents and r2:
            first = cls.named(manifold, dim, r1, None, similarity)
            second = cls.named(documents[0], dim, r2, None, documents[1])
            return cls(first.words, second.words, first.similarity, second.similarity)
        kind = find_manifold(manifold)
        offered = {option.name: option for option in kind.similarities}
        if isinstance(similarity, str) and similarity not in offered:
            raise InputError(
                f"the similarity {similarity!r} is not defined on the {kind.name} manifold, "
                f"which takes {' or '.join(offered)}; give a class of your own as MODULE.CLASS"
            )

        def of_rank(key: str, rank: int) -> MatrixManifold:
            try:
                return kind(dim, rank)
            except ValueError as error:
                raise InputError(
                    f"{key}={rank - kind.extra_columns} with dim={dim - kind.extra_rows}: {error}"
                ) from None

        both = of_rank("r1", r1), None if r2 is None else of_rank("r2", r2)
        if similarity is None or isinstance(similarity, str):
            return cls(*both, offered[similarity or next(iter(offered))]())
        return cls(*both, _own_similarity(similarity, (r1, r1), (r1, r2 or r1)))

    def tables(self, words: int, documents: int) -> dict[str, tuple[MatrixManifold, int]]:
        """The manifold and the number of rows of each table of a model."""
        shapes = {"words": (self.words, words), "contexts": (self.words.for_contexts(), words)}
        if self.documents is not None:
            shapes["documents"] = (self.documents, documents)
        if self.document_similarity is not None:
            shapes["document_vectors"] = (self.words, documents)
        return shapes

    def describe(self) -> dict[str, Any]:
        """The arguments of `named` that give this geometry, with a name for each class."""
        listed = type(self.similarity) in self.words.similarities
        kind, other = type(self.similarity), self.document_similarity
        return {
            "manifold": self.words.name,
            "dim": self.words.dim,
            "r1": self.words.rank,
            "r2": None if self.documents is None else self.documents.rank,
            "similarity": kind.name if listed else f"{kind.__module__}.{kind.__qualname__}",
            "documents": other and self.documents and (self.documents.name, other.name),
        }

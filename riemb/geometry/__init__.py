"""Manifolds, similarities, and the table whose rows are points."""

import warnings

with warnings.catch_warnings():
    # geoopt's import warns once for each of its scripted functions.
    warnings.filterwarnings("ignore", message=".*torch.jit.script.*")
    import geoopt  # noqa: F401

from riemb.geometry.adapters import DistanceSimilarity, GeooptManifold
from riemb.geometry.catalog import Geometry
from riemb.geometry.embedding import ManifoldEmbedding
from riemb.geometry.grams import GramSimilarity
from riemb.geometry.grassmann import Grassmann, PrincipalAngles
from riemb.geometry.groups import SPD, Euclidean, Rotation
from riemb.geometry.lie_group import LieGroup, LogDot
from riemb.geometry.long_matrix import ColumnMean, LongMatrix
from riemb.geometry.manifold import MatrixManifold
from riemb.geometry.similarity import Similarity
from riemb.geometry.spectahedron import Bures, Frobenius, Spectahedron
from riemb.geometry.sphere import Cosine, Sphere

__all__ = [
    "SPD",
    "Bures",
    "ColumnMean",
    "Cosine",
    "DistanceSimilarity",
    "Euclidean",
    "Frobenius",
    "Geometry",
    "GeooptManifold",
    "GramSimilarity",
    "Grassmann",
    "LieGroup",
    "LogDot",
    "LongMatrix",
    "ManifoldEmbedding",
    "MatrixManifold",
    "PrincipalAngles",
    "Rotation",
    "Similarity",
    "Spectahedron",
    "Sphere",
]

"""Manifolds, similarities, and the table whose rows are points."""

import warnings

with warnings.catch_warnings():
    # geoopt's import warns once for each of its scripted functions.
    warnings.filterwarnings("ignore", message=".*torch.jit.script.*")
    import geoopt  # noqa: F401

from riemb.geometry.biased import Biased
from riemb.geometry.catalog import Geometry as Geometry
from riemb.geometry.diagonal_gaussian import DiagonalGaussian
from riemb.geometry.elliptical import Elliptical
from riemb.geometry.embedding import ManifoldEmbedding
from riemb.geometry.gaussian import Gaussian
from riemb.geometry.geoopt_manifolds import GeooptManifold, wrapped_manifold
from riemb.geometry.grams import GramSimilarity
from riemb.geometry.grassmann import Grassmann, PrincipalAngles
from riemb.geometry.groups import SPD, Euclidean, Rotation
from riemb.geometry.hyperbolic_ball import HyperbolicBall
from riemb.geometry.lie_group import LieGroup, LogDot
from riemb.geometry.long_matrix import ColumnMean, LongMatrix
from riemb.geometry.lorentz import Lorentz
from riemb.geometry.manifold import MatrixManifold
from riemb.geometry.poincare import PoincareBall
from riemb.geometry.poincare_discs import PoincareDiscs
from riemb.geometry.point_distances import DistanceSimilarity
from riemb.geometry.sense_columns import SenseColumns
from riemb.geometry.similarity import Similarity
from riemb.geometry.soft_subspaces import Inclusion, SoftSubspaces
from riemb.geometry.spectahedron import Bures, Frobenius, Spectahedron
from riemb.geometry.sphere import Cosine, Sphere

__all__ = ["GeooptManifold", "LieGroup", "ManifoldEmbedding", "MatrixManifold"]
__all__ += ["SPD", "Euclidean", "Grassmann", "LongMatrix", "Rotation", "Spectahedron", "Sphere"]
__all__ += ["Biased", "DiagonalGaussian", "Elliptical", "Gaussian", "Lorentz", "SenseColumns"]
__all__ += ["DistanceSimilarity", "GramSimilarity", "PoincareBall", "PoincareDiscs", "Similarity"]
__all__ += ["Bures", "ColumnMean", "Cosine", "Frobenius", "LogDot", "PrincipalAngles"]
__all__ += ["HyperbolicBall", "Inclusion", "SoftSubspaces"]

# A pickle then names this package, and not the file of a class.
for _name in __all__:
    globals()[_name].__module__ = __name__
wrapped_manifold.__module__ = __name__

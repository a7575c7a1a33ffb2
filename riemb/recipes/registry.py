"""The built-in families, and the combination of them that a run's settings choose."""

from functools import cache

from riemb.config.settings import Settings, trains_on_edges
from riemb.errors import InputError
from riemb.geometry import MatrixManifold, SenseColumns
from riemb.recipes.cbow import Cbow
from riemb.recipes.density import Densities
from riemb.recipes.edges import EdgeModels
from riemb.recipes.family import Family
from riemb.recipes.glove import Glove, SummedTables
from riemb.recipes.senses import Senses
from riemb.recipes.sphere_pretraining import SpherePretraining
from riemb.recipes.subwords import Subwords
from riemb.store.run import Run


def choose_family(settings: Settings, manifold: type[MatrixManifold], own: type | None) -> Family:
    """Each family builds on those after it, and a user's `own` on them all."""
    if own is not None and not (isinstance(own, type) and issubclass(own, Family)):
        raise InputError(f"model.family must be a subclass of Family, got {own!r}")
    model = settings.model
    is_chosen: dict[type, bool] = {
        EdgeModels: trains_on_edges(model),
        Densities: model.densities,
        SummedTables: model.sum_tables,
        Subwords: model.subwords or model.buckets is not None,
        Senses: issubclass(manifold, SenseColumns),
        Glove: model.objective == "weighted_squares",
        Cbow: model.pooled,
        SpherePretraining: True,
    }
    chosen = [family for family in is_chosen if is_chosen[family]]
    return _combined(tuple(dict.fromkeys([own, *chosen] if own else chosen)))(settings)


def family_of(run: Run) -> Family:
    return choose_family(run.settings, type(run.geometry.words), run.custom.family)


@cache
def _combined(families: tuple) -> type:
    return type("Combined", families, {})

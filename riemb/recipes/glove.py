"""GloVe and Poincaré GloVe (Pennington et al., 2014; Tifrea et al., 2019).

For two words that occur together X times, where a pair k words apart counts 1 / k:

    loss = ½ min(1, (X / x_max)^¾) (s(w, w̃) − log X)²
"""

import math
from functools import partial

from torch import Tensor

from riemb.errors import InputError
from riemb.geometry import Geometry
from riemb.recipes.losses import Loss
from riemb.recipes.recipe import Cooccurrences, Recipe, Role, Step, Table


def weighted_squares(x_max: float, log_count: Tensor, score: Tensor, negatives: Tensor) -> Tensor:
    weight = (0.75 * (log_count - math.log(x_max))).clamp_max(0).exp()
    return weight * (score - log_count).square() / 2


def glove(geometry: Geometry, sampling: Cooccurrences, x_max: float, step: Step) -> Recipe:
    if geometry.documents is not None:
        raise InputError(
            "co-occurrences do not say in which document they were, so model.with_documents must "
            "be false; riemb index makes documents from the trained words"
        )
    tables = tuple(Table(name, "words", geometry.words) for name in ("words", "contexts"))
    loss = Loss("weighted_squares", partial(weighted_squares, x_max))
    roles = Role("words"), Role("contexts"), None
    return Recipe(tables, sampling, *roles, False, geometry.similarity, loss, step)

"""Expands `experiment=ranks` into two sweeps: a grid of ranks, and spheres of the same sizes."""

import logging
from itertools import product
from math import prod

from hydra.core.override_parser.overrides_parser import OverridesParser

from riemb.cli.arguments import split_argument
from riemb.config.keywords import settings_from_keywords
from riemb.config.settings import Settings
from riemb.errors import InputError

logger = logging.getLogger(__name__)

MATRIX_MODELS = ("grassmann", "long_matrix", "spectahedron", "elliptical", "senses", "density")
_RANKS, _SEEDS = "1,2,3", "0,1,2"
_LR_FACTORS = 0.25, 0.5, 1, 2  # of a model's default
# The spheres take all the other keys.
_MATRIX_KEYS = (
    *("manifold", "manifold._target_", "model.r1", "model.r2", "model.similarity", "model.family"),
    *("model.margin", "model.document_margin", "optimizer.lr_after_sphere", "train.sphere_epochs"),
)

Keys = dict[str, str]  # a command line's overrides


def rank_sweeps(overrides: list[str]) -> list[list[str]]:
    """The overrides of each sweep. Those that were given narrow or widen both."""
    given = {"model": "grassmann"} | dict(map(split_argument, overrides))
    if given["model"] not in MATRIX_MODELS:
        raise InputError(
            f"experiment=ranks takes one of {', '.join(MATRIX_MODELS)}; got {given['model']!r}"
        )
    matrices = _defaults(given, given["model"])
    usual_documents = str(matrices.model.with_documents)
    has_documents = given.get("model.with_documents", usual_documents).lower() == "true"
    grid = _usual_grid(matrices, has_documents) | given

    spheres = {key: value for key, value in grid.items() if key not in _MATRIX_KEYS}
    spheres["model"] = "jose" if has_documents else "jose_words"
    ranks = {rank for key in ("model.r1", "model.r2") for rank in _choices(grid.get(key, ""))}
    dims = product(_choices(grid.get("model.dim", str(matrices.model.dim))), ranks)
    spheres["model.dim"] = _listed(sorted({int(dim) * int(rank) for dim, rank in dims}))
    scale = _defaults(given, spheres["model"]).optimizer.lr / matrices.optimizer.lr
    spheres["optimizer.lr"] = _listed([scale * float(lr) for lr in _choices(grid["optimizer.lr"])])

    logger.info(
        "This sweep makes %d runs: %d of %s, and %d of spheres",
        *(_runs(grid) + _runs(spheres), _runs(grid), given["model"], _runs(spheres)),
    )
    return [[f"{key}={value}" for key, value in keys.items()] for keys in (grid, spheres)]


def _defaults(given: Keys, model: str) -> Settings:
    optimizer = {"optimizer": given["optimizer"]} if "optimizer" in given else {}
    return settings_from_keywords({"model": model} | optimizer)


def _usual_grid(settings: Settings, has_documents: bool) -> Keys:
    grid = {} if settings.model.densities else {"model.r1": _RANKS}
    if has_documents:
        grid |= {"model.r2": _RANKS, "triangular": "true", "task.name": "classification"}
    else:
        grid |= {"task.name": "word_similarity", "select": "wordsim353"}
    rates = _listed([settings.optimizer.lr * factor for factor in _LR_FACTORS])
    return grid | {"optimizer.lr": rates, "seed": _SEEDS}


def _runs(keys: Keys) -> int:
    others = (value for key, value in keys.items() if key not in ("model.r1", "model.r2"))
    pairs = list(product(_choices(keys.get("model.r1", "1")), _choices(keys.get("model.r2", "1"))))
    if keys.get("triangular", "").lower() == "true" and "model.r2" in keys:
        pairs = [(r1, r2) for r1, r2 in pairs if int(r1) <= int(r2)]
    return len(pairs) * prod(len(_choices(value)) or 1 for value in others)


def _choices(text: str) -> list[str]:
    """Those of a sweep, in any of Hydra's notations, or a single one."""
    if not text:
        return []
    override = OverridesParser.create().parse_override(f"key={text}")
    return list(override.sweep_string_iterator()) if override.is_sweep_override() else [text]


def _listed(numbers: list[float]) -> str:
    return ",".join(
        f"{number:.3g}" if isinstance(number, float) else str(number) for number in numbers
    )

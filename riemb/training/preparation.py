"""From resolved settings and a corpus to an engine and a sampler that are ready to train."""

import logging

import torch
from torch import Tensor

from riemb.geometry import Geometry
from riemb.settings import Settings
from riemb.text.corpus import Corpus
from riemb.training.engines import choose_engine
from riemb.training.engines.engine import Engine
from riemb.training.memory import Sizes, check_memory
from riemb.training.problem import Problem
from riemb.training.ranks import Ranks
from riemb.training.sampler import Sampler, expected_centres

logger = logging.getLogger(__name__)


def prepare(
    settings: Settings,
    geometry: Geometry,
    corpus: Corpus,
    ranks: Ranks,
    first_rows: dict[str, Tensor] | None = None,
) -> tuple[Engine, Sampler]:
    """Also sets `settings.engine`. `first_rows` replace the first random points of their tables."""
    device = torch.device(settings.device)
    centres = expected_centres(corpus.vocabulary.counts, settings.train.subsample)
    sizes = Sizes(len(corpus.vocabulary), len(corpus.lengths), len(corpus.tokens), centres)
    kind, reason = choose_engine(settings, geometry)
    settings.engine = kind.name
    resident = check_memory(settings, geometry, sizes, ranks)

    problem = Problem.start(settings, geometry, sizes.words, sizes.documents)
    for name, points in (first_rows or {}).items():
        problem.tables[name].points[: len(points)] = points
    engine = kind(problem, centres)
    threads = _counted(settings.train.threads, "thread")
    where = f"cpu with {threads}" if device.type == "cpu" else device
    logger.info(
        "Training %s for %s on %s%s and the %s engine (%s)",
        *(settings.model.name, _counted(settings.train.epochs, "epoch"), where),
        *(f" in each of {ranks.size} ranks" if ranks.size > 1 else "", engine.name, reason),
    )
    if not resident:
        logger.info("The corpus does not fit beside the tables, so it is read chunk by chunk")
    return engine, Sampler(
        corpus.bags,
        corpus.vocabulary.counts,
        settings.train,
        settings.seed,
        device,
        resident=resident,
    )


def _counted(number: int | None, noun: str) -> str:
    return f"{number} {noun}{'s' if number != 1 else ''}"

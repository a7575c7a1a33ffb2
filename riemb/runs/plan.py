"""`Plan`: a run with every choice made. Settings are resolved here, once."""

import logging
import math
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from types import MappingProxyType
from typing import Any, NamedTuple

import torch
from torch import Tensor

from riemb.devices import allowed_cpus, find_device
from riemb.engines.problem import Execution
from riemb.errors import InputError
from riemb.geometry import Geometry
from riemb.recipes.recipe import Recipe
from riemb.recipes.senses import one_sense, with_senses
from riemb.runs.identity import folder_name, function_hashes, run_identity
from riemb.runs.indexing import Densities
from riemb.runs.inputs import find_source, find_tokenizer, read_like, stored_data
from riemb.runs.own_parts import OwnParts
from riemb.runs.resolution import resolve
from riemb.runs.settings import Settings
from riemb.runs.warm_start import WarmStart
from riemb.sampling.windows import expected_centres
from riemb.text import Vocabulary
from riemb.text.annotations import check_document_ids
from riemb.text.cache import load_corpus
from riemb.text.corpus import Corpus
from riemb.text.source import Source
from riemb.text.subwords import default_buckets
from riemb.training.loop import Schedule
from riemb.training.processes import Processes
from riemb.training.signed_start import on_the_sphere, split_epochs

logger = logging.getLogger(__name__)

# With train.epochs unset, a corpus of n tokens gets this many epochs divided by √n.
_EPOCH_SCALE = 72_000
_EPOCH_RANGE = 5, 200


class Stage(NamedTuple):
    recipe: Recipe
    schedule: Schedule


@dataclass(frozen=True)
class Plan:
    title: str  # the model's name, for the log
    geometry: Geometry
    stages: tuple[Stage, ...]  # the model's own, after any on the sphere
    densities: Densities  # of rank 0 unless the documents end as densities
    corpus: Corpus
    vocabulary: Vocabulary  # the corpus's, with a warm start's counts added
    buckets: int  # 0 without subwords
    first_rows: Mapping[str, Tensor]  # a warm start's points, by table
    seed: int
    execution: Execution
    engine: str  # as it was asked for
    own: OwnParts
    settings: Mapping[str, Any]  # as the run stores them
    identity: Mapping[str, Any]
    folder_name: str  # for a run that was given no `output`


def make_plan(given: Settings, source: Source | None, own: OwnParts, processes: Processes) -> Plan:
    """The plan for training on the source, or on the settings' data."""
    settings, geometry, recipe, objective = resolve(given, own)
    data, train = settings.data, settings.train
    device = _device(settings, processes)
    threads = train.threads or max(1, allowed_cpus() // processes.local_size)
    tokenizer = find_tokenizer(data, own.tokenizer)
    warm = WarmStart(settings, geometry) if settings.warm_start else None
    if warm and source is None:
        data = settings.data = read_like(data, warm.settings)
    source = source or find_source(data)
    known, openings = warm.words if warm else (), settings.model.densities
    may_choose = data.tokenizer == "auto"
    corpus = load_corpus(source, tokenizer, data.min_count, known, threads, openings, may_choose)
    _check_corpus(corpus, source, data.min_count)
    if settings.model.densities:
        check_document_ids(corpus.annotations.ids or ())
    epochs = train.epochs or default_epochs(len(corpus.tokens))
    centres = expected_centres(corpus.vocabulary.counts, train.subsample * (not recipe.has_counts))

    settings.device, train.threads, train.epochs = str(device), threads, epochs
    data.name, data.tokenizer = source.name, corpus.tokenizer.kind
    data.lowercase = corpus.tokenizer.lowercase
    identity = run_identity(settings, corpus.fingerprint, warm.fingerprint() if warm else None)
    identity |= function_hashes(recipe)
    return Plan(
        title=settings.model.name,
        geometry=geometry,
        stages=_stages(recipe, settings),
        densities=Densities(
            settings.model.r2 * settings.model.densities, settings.model.whitening, threads
        ),
        corpus=corpus,
        vocabulary=warm.with_counts(corpus.vocabulary) if warm else corpus.vocabulary,
        buckets=(settings.model.buckets or default_buckets(len(corpus.vocabulary)))
        * settings.model.subwords,
        first_rows=MappingProxyType(warm.points if warm else {}),
        seed=settings.seed,
        execution=Execution.sized(device, threads, train.batch_size, centres, epochs),
        engine=settings.engine,
        own=OwnParts(type(geometry.words), tokenizer.split, type(geometry.similarity), objective),
        settings=MappingProxyType(
            asdict(settings) | {"data": stored_data(data, corpus.texts_hash)}
        ),
        identity=MappingProxyType(identity),
        folder_name=folder_name(settings, identity),
    )


def default_epochs(corpus_tokens: int) -> int:
    fewest, most = _EPOCH_RANGE
    return max(fewest, min(most, round(_EPOCH_SCALE / math.sqrt(corpus_tokens))))


def _stages(recipe: Recipe, settings: Settings) -> tuple[Stage, ...]:
    train = settings.train
    first, rest = split_epochs(train.epochs or 0, train.sphere_epochs)
    timing = train.merge_tokens, train.checkpoint_seconds
    own = Stage(recipe, Schedule(range(first, first + rest), *timing))
    if recipe.manifold(recipe.window).has_sense_columns:
        whole = own.schedule.epochs
        third = len(whole) // 3
        stages = zip((one_sense, with_senses), (whole[:third], whole[third:]), strict=True)
        return tuple(
            Stage(of(recipe), Schedule(part, *timing, whole)) for of, part in stages if part
        )
    if not first:
        return (own,)
    return Stage(on_the_sphere(recipe, settings.optimizer.lr), Schedule(range(first), *timing)), own


def _device(settings: Settings, processes: Processes) -> torch.device:
    wants_cpu = settings.device == "auto" and settings.engine == "numba"
    device = find_device("cpu" if wants_cpu else settings.device)
    if device.type == "cpu":
        return torch.device("cpu")
    if processes.size == 1:
        return device
    # With an index, device=cuda:2 gives this node's processes the cards from 2 on.
    first = device.index if ":" in settings.device else 0
    return find_device(f"cuda:{first + processes.local_index}")


def _check_corpus(corpus: Corpus, source: Source, min_count: int) -> None:
    if (corpus.vocabulary.counts > 0).sum() < 2:
        raise InputError(
            f"only one word in {source.origin} reaches the minimum count of {min_count}, "
            "and training needs two. Lower data.min_count"
        )
    lengths = corpus.lengths
    sizes = (f"{size:,}" for size in (len(lengths), len(corpus.tokens), len(corpus.vocabulary)))
    logger.info("%s: %s documents, %s tokens, %s words", source.name, *sizes)
    if empty := int((lengths == 0).sum()):
        logger.info("%d documents have no known word; they keep their rows, untrained", empty)

"""`Plan`: a run with every choice made. Settings are resolved here, once."""

import logging
import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch

from riemb.config.code_hashes import function_hashes
from riemb.config.custom import CustomCode
from riemb.config.identity import run_identity
from riemb.config.inputs import file_options, find_source, find_tokenizer, read_like
from riemb.config.settings import DataSettings, Settings
from riemb.engines.problem import Execution
from riemb.errors import InputError
from riemb.geometry import Geometry
from riemb.graphs.edges import EdgeSource, file_edges, looks_like_edges
from riemb.io.lines import as_path
from riemb.recipes.family import Family, Stage
from riemb.runtime.devices import allowed_cpus, find_device
from riemb.text.cache import load_corpus
from riemb.text.corpus import Corpus
from riemb.text.source import Source
from riemb.training.processes import Processes
from riemb.training.resolution import resolve
from riemb.training.warm_start import WarmStart

logger = logging.getLogger(__name__)

# With train.epochs unset, a corpus of n tokens gets this many epochs divided by √n.
_EPOCH_SCALE = 72_000
_EPOCH_RANGE = 5, 200
_EDGE_MODELS = "inclusion, poincare and factorization"
_EDGES_AS_TEXT = (
    "%s looks like an edge list, but this is a model of text. For edges, there are the models "
    + _EDGE_MODELS
)


@dataclass(frozen=True)
class Plan:
    settings: Settings  # with nothing left unset that training needs
    family: Family
    geometry: Geometry
    stages: list[Stage]
    corpus: Corpus
    warm_start: WarmStart | None
    execution: Execution
    custom: CustomCode
    identity: dict[str, Any]


def make_plan(
    given: Settings, source: Source | EdgeSource | None, custom: CustomCode, processes: Processes
) -> Plan:
    """The plan for training on the source, or on the settings' data."""
    family, geometry, recipe, custom = resolve(given, custom)
    settings = family.settings
    data, train, device = settings.data, settings.train, _device(settings, processes)
    threads = train.threads or max(1, allowed_cpus() // processes.local_size)
    warm = WarmStart(family, geometry, custom) if settings.warm_start else None
    known = warm.run.vocabulary.words if warm else []
    if family.trains_on_edges:
        edges = _edge_source(data, source)
        corpus, name = family.read_corpus(partial(_edge_corpus, edges, data, known)), edges.name
    else:
        if warm:
            data.fold_spellings = warm.run.tokenizer.fold_spellings
        tokenizer = find_tokenizer(data, custom.tokenizer)
        custom = custom._replace(tokenizer=tokenizer.split)
        if warm and source is None:
            data = settings.data = read_like(data, warm.run.data)
        texts = _text_source(data, source)
        load = partial(load_corpus, texts, tokenizer, data.min_count, known, threads)
        corpus = family.read_corpus(partial(load, may_choose=data.tokenizer == "auto"))
        _check_corpus(corpus, texts, data.min_count)
        name = texts.name

    epochs = train.epochs or default_epochs(corpus.read_tokens)
    settings.device, train.threads, train.epochs = str(device), threads, epochs
    data.name, data.tokenizer = name, corpus.tokenizer.kind
    data.lowercase = corpus.tokenizer.lowercase
    execution = Execution.sized(device, threads, train.batch_size, corpus.read_tokens)
    stages = family.stages(recipe, range(epochs))
    identity = run_identity(settings, corpus.fingerprint, warm.fingerprint() if warm else None)
    identity |= function_hashes(recipe)
    return Plan(settings, family, geometry, stages, corpus, warm, execution, custom, identity)


def _edge_source(data: DataSettings, source: Source | EdgeSource | None) -> EdgeSource:
    if isinstance(source, EdgeSource):
        return source
    if data.path is None:
        raise InputError("this model trains on edges, and data.path must name a table of them")
    return file_edges(as_path(data.path), file_options(data))


def _edge_corpus(source: EdgeSource, data: DataSettings, known: list[str]) -> Corpus:
    from riemb.graphs.corpus import edge_corpus, numbered_graph, with_held_out  # SciPy is slow

    graph = numbered_graph(source, data.closure, data.undirected, known)
    return edge_corpus(with_held_out(graph, data.hold_out))


def _text_source(data: DataSettings, source: Source | EdgeSource | None) -> Source:
    if data.undirected or data.hold_out or not data.closure:
        raise InputError(f"data.closure, data.undirected and data.hold_out are for {_EDGE_MODELS}")
    if isinstance(source, Source):
        return source
    is_unsaid = data.path and data.format == "auto" and data.text_column is None
    if is_unsaid and looks_like_edges(as_path(data.path or ""), file_options(data)):
        logger.warning(_EDGES_AS_TEXT, data.path)
    return find_source(data)


def default_epochs(corpus_tokens: int) -> int:
    fewest, most = _EPOCH_RANGE
    return max(fewest, min(most, round(_EPOCH_SCALE / math.sqrt(corpus_tokens))))


def _device(settings: Settings, processes: Processes) -> torch.device:
    wants_cpu = settings.device == "auto" and settings.engine == "numba"
    device = find_device("cpu" if wants_cpu else settings.device)
    if device.type == "cpu":
        return torch.device("cpu")
    if processes.size == 1:
        return device
    # With an index, device=cuda:2 gives this node's processes the GPUs from 2 on.
    first = device.index if ":" in settings.device else 0
    return find_device(f"cuda:{first + processes.local_index}")


def _check_corpus(corpus: Corpus, source: Source, min_count: int) -> None:
    if (corpus.vocabulary.counts > 0).sum() < 2:
        raise InputError(
            f"only one word in {source.origin} reaches the minimum count of {min_count}, "
            "and training needs two. Lower data.min_count"
        )
    lengths = corpus.lengths
    if source.key is None and corpus.read_tokens == 2 * len(lengths) and lengths.max() <= 2:
        logger.warning(_EDGES_AS_TEXT, source.origin)
    sizes = (f"{size:,}" for size in (len(lengths), len(corpus.tokens), len(corpus.vocabulary)))
    logger.info("%s: %s documents, %s tokens, %s words", source.name, *sizes)
    if empty := int((lengths == 0).sum()):
        logger.info("%d documents have no known word; they keep their rows, untrained", empty)

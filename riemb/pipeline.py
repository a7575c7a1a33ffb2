"""Settings and text in; a trained, scored and saved model out."""

import hashlib
import json
import logging
import re
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import torch

from riemb.evaluation.classification import Split, choose_split, classify
from riemb.geometry import Geometry, MatrixManifold
from riemb.model import Model, load
from riemb.settings import DataSettings, Settings, identity
from riemb.storage.folder import RunFolder, Unfinished, claim
from riemb.storage.run import Run
from riemb.text import Tokenizer
from riemb.text.cache import load_corpus
from riemb.text.corpus import Corpus
from riemb.text.datasets import named_source
from riemb.text.files import FileOptions, file_source
from riemb.text.source import Source
from riemb.training.engines import choose_engine
from riemb.training.loop import Checkpoint, fit
from riemb.training.problem import Problem
from riemb.training.resolution import default_epochs, resolve

logger = logging.getLogger(__name__)

_DATA = "data.content"


class Outcome(NamedTuple):
    model: Model
    folder: Path | None


def run_training(
    given: Settings,
    source: Source | None = None,
    *,
    own_manifold: type[MatrixManifold] | None = None,
    default_parent: Path | None = None,
    show_progress: bool = False,
) -> Outcome:
    """Train on the source, or on the settings' data.

    Without `output`, the run goes to a folder of its own under `default_parent`, or to none.
    """
    settings, geometry = resolve(given, own_manifold)
    source = source or _find_source(settings.data)
    settings.data.name = source.name
    with ExitStack() as stack:
        folder = None
        if settings.output is not None:
            folder = stack.enter_context(claim(Path(settings.output).expanduser()))
        corpus = _load_corpus(source, settings.data)
        settings.train.epochs = settings.train.epochs or default_epochs(len(corpus.tokens))
        run_identity = {_DATA: corpus.fingerprint, **identity(settings)}
        if folder is None and default_parent is not None:
            settings.output = str(default_parent / _folder_name(settings, run_identity))
            folder = stack.enter_context(claim(Path(settings.output)))

        split = _find_split(settings, corpus)
        start = (
            _starting_point(folder, run_identity, settings.overwrite) if folder else Checkpoint()
        )
        if start is None:
            assert folder is not None
            logger.info("%s already holds this run; overwrite=true trains it again", folder.path)
            model = load(folder.path, settings.device, manifold=type(geometry.words))
            model.metrics = model.metrics or _score(model._as_run(), split)
            return Outcome(model, folder.path)

        run = _train(settings, geometry, corpus, run_identity, start, folder, show_progress)
        try:
            run.metrics = _score(run, split)
        finally:
            # A failure to score must not cost the training.
            if folder is not None:
                folder.commit(run)
        return Outcome(Model(run).to(settings.device), folder.path if folder else None)


def _find_source(data: DataSettings) -> Source:
    if data.path is None:
        return named_source(data.name)
    options = FileOptions(data.format, data.encoding, data.text_column, data.label_column)
    return file_source(Path(data.path).expanduser(), options)


def _load_corpus(source: Source, data: DataSettings) -> Corpus:
    corpus = load_corpus(source, Tokenizer(data.tokenizer, bool(data.lowercase)), data.min_count)
    data.tokenizer, data.lowercase = corpus.tokenizer.kind, corpus.tokenizer.lowercase
    if len(corpus.vocabulary) < 2:
        raise ValueError(
            f"only one word in {source.origin} reaches the minimum count of {data.min_count}, "
            "and training needs two. Lower data.min_count"
        )
    lengths = corpus.lengths
    sizes = (f"{size:,}" for size in (len(lengths), len(corpus.tokens), len(corpus.vocabulary)))
    logger.info("%s: %s documents, %s tokens, %s words", source.name, *sizes)
    if empty := int((lengths == 0).sum()):
        logger.info("%d documents have no known word; they keep their rows, untrained", empty)
    return corpus


def _folder_name(settings: Settings, run_identity: dict[str, Any]) -> str:
    digest = hashlib.sha256(json.dumps(run_identity, sort_keys=True).encode()).hexdigest()
    return re.sub(r"[^\w.-]+", "_", f"{settings.data.name[:50]}-{settings.model.name}-{digest[:8]}")


def _find_split(settings: Settings, corpus: Corpus) -> Split | None:
    if not (settings.evaluate and settings.model.with_documents and corpus.annotations.labels):
        return None
    try:
        return choose_split(corpus.annotations, corpus.lengths, settings.seed)
    except ValueError as reason:
        logger.warning("Classification will not be scored: %s", reason)
        return None


def _starting_point(
    folder: RunFolder, run_identity: dict[str, Any], overwrite: bool
) -> Checkpoint | None:
    """Where training starts, or None if the folder already holds this run."""
    finished, unfinished = folder.finished(), folder.unfinished()
    if finished is not None and not overwrite and not _differences(finished, run_identity):
        return None
    if unfinished is not None and not _differences(unfinished.identity, run_identity):
        logger.info("Resuming from the checkpoint in %s", folder.path)
        return Checkpoint(unfinished.tokens, unfinished.log, folder.checkpoint_tensors())
    other = finished if finished is not None else unfinished and unfinished.identity
    if other and not overwrite:
        raise ValueError(
            f"{folder.path} holds another run: {'; '.join(_differences(other, run_identity))}. "
            "Choose another output, or set overwrite=true to replace it"
        )
    return Checkpoint()


def _differences(stored: dict[str, Any], wanted: dict[str, Any]) -> list[str]:
    # A setting that is newer than the stored run had its default there.
    stored = identity(Settings()) | stored
    return [
        "the data differs" if key == _DATA else f"{key} is {stored.get(key)} there and {value} here"
        for key, value in wanted.items()
        if stored.get(key) != value
    ]


def _train(
    settings: Settings,
    geometry: Geometry,
    corpus: Corpus,
    run_identity: dict[str, Any],
    start: Checkpoint,
    folder: RunFolder | None,
    show_progress: bool,
) -> Run:
    lengths = torch.from_numpy(corpus.lengths)
    problem = Problem.start(settings, geometry, len(corpus.vocabulary), len(lengths))
    engine, reason = choose_engine(problem, len(corpus.tokens))
    settings.engine = engine.name
    logger.info(
        "Training %s for %d epochs on %s with %d threads and the %s engine (%s)",
        *(settings.model.name, settings.train.epochs, settings.device, settings.train.threads),
        *(engine.name, reason),
    )

    def save(checkpoint: Checkpoint) -> None:
        assert folder is not None
        state = Unfinished(run_identity, checkpoint.tokens, checkpoint.log)
        folder.checkpoint(state, checkpoint.tensors)

    log = fit(engine, corpus, start, save if folder else None, show_progress)
    return Run(
        geometry=geometry,
        tokenizer=corpus.tokenizer,
        vocabulary=corpus.vocabulary,
        tables={name: table.points for name, table in problem.tables.items()},
        document_lengths=lengths if geometry.documents is not None else torch.zeros_like(lengths),
        annotations=corpus.annotations,
        settings=asdict(settings),
        identity=run_identity,
        log=log,
    )


def _score(run: Run, split: Split | None) -> dict[str, dict[str, float]]:
    if split is None:
        return {}
    labels = run.annotations.labels or []
    return {
        "classification": classify(run.geometry.similarity, run.tables["documents"], labels, split)
    }

"""Settings and text in; a trained, scored and saved model out."""

import logging
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import torch

from riemb.evaluation.classification import choose_split, classify
from riemb.geometry import Geometry, MatrixManifold
from riemb.model import Model, load
from riemb.settings import DataSettings, Settings
from riemb.storage.folder import RunFolder, Unfinished, claim
from riemb.storage.identity import decide, folder_name, run_identity
from riemb.storage.run import Run
from riemb.text import Tokenizer
from riemb.text.cache import load_corpus
from riemb.text.corpus import Corpus
from riemb.text.datasets import named_source
from riemb.text.files import FileOptions, file_source
from riemb.text.source import Source
from riemb.training.loop import Checkpoint, Job, fit
from riemb.training.preparation import prepare
from riemb.training.ranks import Ranks
from riemb.training.resolution import default_epochs, resolve
from riemb.training.signals import hold_signals

logger = logging.getLogger(__name__)


class Outcome(NamedTuple):
    model: Model | None  # None on every rank but the leader
    folder: Path | None
    trained: bool  # false if the folder already held the run


class _Plan(NamedTuple):
    settings: Settings
    geometry: Geometry
    corpus: Corpus
    identity: dict[str, Any]
    folder: RunFolder | None
    action: str


def run_training(
    given: Settings,
    source: Source | None = None,
    *,
    own_manifold: type[MatrixManifold] | None = None,
    default_parent: Path | None = None,
    show_progress: bool = False,
    ranks: Ranks | None = None,
) -> Outcome:
    """Train on the source, or on the settings' data.

    Without `output`, the run goes to a folder of its own under `default_parent`, or to none.
    """
    job = Job(ranks or Ranks(), show_progress=show_progress)
    with ExitStack() as stack:
        plan = job.ranks.together(
            lambda: _plan(given, source, own_manifold, default_parent, job.ranks, stack)
        )
        actions, identities = zip(*job.ranks.gather((plan.action, plan.identity)), strict=True)
        if any(other != identities[0] for other in identities):
            raise ValueError("the ranks were started with different data or settings")
        folder, trained = plan.folder, actions[0] != "keep"
        run = _train(plan, job) if trained else None
        if not job.ranks.leads:
            return Outcome(None, None, trained)
        if run is None:
            assert folder is not None
            logger.info("%s already holds this run; overwrite=true trains it again", folder.path)
            model = load(folder.path, plan.settings.device, manifold=type(plan.geometry.words))
        else:
            model = Model(run).to(plan.settings.device)
        # Scores come after the commit, so that a failure among them cannot cost the training.
        if plan.settings.evaluate and not model.metrics:
            model.metrics = _score(model, plan)
            if folder is not None and model.metrics:
                folder.replace_metrics(model.metrics)
        return Outcome(model, folder.path if folder else None, trained)


def _plan(
    given: Settings,
    source: Source | None,
    own_manifold: type[MatrixManifold] | None,
    default_parent: Path | None,
    ranks: Ranks,
    stack: ExitStack,
) -> _Plan:
    """All that can refuse a run. The leader claims the folder for as long as `stack` is open."""
    settings, geometry = resolve(given, own_manifold, ranks)
    source = source or _find_source(settings.data)
    settings.data.name = source.name
    folder = None
    if settings.output is not None and ranks.leads:
        folder = stack.enter_context(claim(Path(settings.output).expanduser()))
    corpus = _load_corpus(source, settings.data)
    settings.train.epochs = settings.train.epochs or default_epochs(len(corpus.tokens))
    identity = run_identity(settings, corpus.fingerprint)
    if folder is None and default_parent is not None and ranks.leads:
        settings.output = str(default_parent / folder_name(settings, identity))
        folder = stack.enter_context(claim(Path(settings.output)))
    action = decide(folder, identity, settings.overwrite) if folder else "train"
    return _Plan(settings, geometry, corpus, identity, folder, action)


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


def _train(plan: _Plan, job: Job) -> Run:
    """Train, and commit the run to its folder."""
    settings, geometry, corpus, identity, folder, action = plan
    start = Checkpoint()
    if folder is not None:
        if action == "resume" and (unfinished := folder.unfinished()):
            logger.info("Resuming from the checkpoint in %s", folder.path)
            start = Checkpoint(unfinished.tokens, unfinished.log, folder.checkpoint_tensors())
        job.save = lambda at: folder.checkpoint(Unfinished(identity, at.tokens, at.log), at.tensors)
    engine, sampler = job.ranks.together(lambda: prepare(settings, geometry, corpus, job.ranks))
    if len(set(job.ranks.gather((engine.lock_free, engine.chunk_tokens)))) > 1:
        raise ValueError(
            "the ranks chose unlike engines or devices; name them with engine= and device="
        )

    lengths = torch.from_numpy(corpus.lengths)
    with hold_signals() as job.signals:
        log = fit(engine, sampler, start, job)
        run = Run(
            geometry=geometry,
            tokenizer=corpus.tokenizer,
            vocabulary=corpus.vocabulary,
            tables={name: table.points for name, table in engine.problem.tables.items()},
            document_lengths=lengths if geometry.documents else torch.zeros_like(lengths),
            annotations=corpus.annotations,
            settings=asdict(settings),
            identity=identity,
            log=log,
        )
        if folder is not None:
            folder.commit(run)
    return run


def _score(model: Model, plan: _Plan) -> dict[str, dict[str, float]]:
    labels = plan.corpus.annotations.labels
    if model.documents is None or not labels:
        return {}
    try:
        split = choose_split(plan.corpus.annotations, plan.corpus.lengths, plan.settings.seed)
    except ValueError as reason:
        logger.warning("Classification is not scored: %s", reason)
        return {}
    points = model.documents.points
    return {"classification": classify(model.geometry.similarity, points, labels, split)}

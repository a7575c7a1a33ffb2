"""Settings and text in; a trained, scored and saved model out."""

import logging
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import torch

from riemb.devices import on_device
from riemb.evaluation.final_scores import check_tasks, missing_scores
from riemb.geometry import Geometry, MatrixManifold
from riemb.inputs import find_source, find_tokenizer
from riemb.model import Model, load
from riemb.settings import Settings
from riemb.storage.folder import RunFolder, Unfinished, claim
from riemb.storage.identity import decide, folder_name, run_identity
from riemb.storage.run import Run
from riemb.text import Tokenizer
from riemb.text.cache import load_corpus
from riemb.text.corpus import Corpus
from riemb.text.source import Source
from riemb.text.tokenizer import Splitter
from riemb.training.loop import Checkpoint, Job, fit
from riemb.training.preparation import prepare
from riemb.training.ranks import Ranks
from riemb.training.resolution import default_epochs, resolve
from riemb.training.signals import hold_signals
from riemb.warm_start import WarmStart

logger = logging.getLogger(__name__)


class Outcome(NamedTuple):
    model: Model | None  # None on every rank but the leader
    folder: Path | None
    trained: bool  # false if the folder already held the run


class OwnParts(NamedTuple):
    """What a program gives as objects, where the command line gives import paths."""

    manifold: type[MatrixManifold] | None = None
    tokenizer: Splitter | None = None


class _Plan(NamedTuple):
    settings: Settings
    geometry: Geometry
    corpus: Corpus
    identity: dict[str, Any]
    folder: RunFolder | None
    action: str
    warm_start: WarmStart | None


def run_training(
    given: Settings,
    source: Source | None = None,
    *,
    own: OwnParts = OwnParts(),  # noqa: B008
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
            lambda: _plan(given, source, own, default_parent, job.ranks, stack)
        )
        actions, identities = zip(*job.ranks.gather((plan.action, plan.identity)), strict=True)
        if any(other != identities[0] for other in identities):
            raise ValueError("the ranks were started with different data or settings")
        folder, trained = plan.folder, actions[0] != "keep"
        stack.enter_context(on_device(torch.device(plan.settings.device)))
        run = _train(plan, job) if trained else None
        if not job.ranks.leads:
            return Outcome(None, None, trained)
        if run is None:
            assert folder is not None
            logger.info("%s already holds this run; overwrite=true trains it again", folder.path)
            model = load(
                folder.path,
                plan.settings.device,
                manifold=type(plan.geometry.words),
                tokenizer=plan.corpus.tokenizer.split,
            )
        else:
            model = Model(run).to(plan.settings.device)
        # Scores come after the commit, so that a failure among them cannot cost the training.
        if plan.settings.evaluate:
            for task, scores in missing_scores(model, plan.settings.task, plan.corpus.bags):
                model.metrics[task] = scores
                if folder is not None:
                    folder.replace_metrics(model.metrics)
        return Outcome(model, folder.path if folder else None, trained)


def _plan(
    given: Settings,
    source: Source | None,
    own: OwnParts,
    default_parent: Path | None,
    ranks: Ranks,
    stack: ExitStack,
) -> _Plan:
    """All that can refuse a run. The leader claims the folder for as long as `stack` is open."""
    settings, geometry = resolve(given, own.manifold, ranks)
    tokenizer = find_tokenizer(settings.data, own.tokenizer)
    warm = WarmStart(settings, geometry) if settings.warm_start else None
    source = source or find_source(settings.data)
    settings.data.name = source.name
    folder = None
    if settings.output is not None and ranks.leads:
        folder = stack.enter_context(claim(Path(settings.output).expanduser()))
    corpus = _load_corpus(source, tokenizer, settings, warm.words if warm else ())
    check_tasks(settings, corpus.annotations)
    settings.train.epochs = settings.train.epochs or default_epochs(len(corpus.tokens))
    identity = run_identity(settings, corpus.fingerprint, warm.fingerprint() if warm else None)
    if folder is None and default_parent is not None and ranks.leads:
        settings.output = str(default_parent / folder_name(settings, identity))
        folder = stack.enter_context(claim(Path(settings.output)))
    action = decide(folder, identity, settings.overwrite) if folder else "train"
    return _Plan(settings, geometry, corpus, identity, folder, action, warm)


def _load_corpus(
    source: Source, tokenizer: Tokenizer, settings: Settings, known: Sequence[str]
) -> Corpus:
    data = settings.data
    corpus = load_corpus(source, tokenizer, data.min_count, known, settings.train.threads or 1)
    data.tokenizer, data.lowercase = corpus.tokenizer.kind, corpus.tokenizer.lowercase
    if (corpus.vocabulary.counts > 0).sum() < 2:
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
    settings, geometry, corpus, identity, folder, action, warm = plan
    start = Checkpoint()
    if folder is not None:
        if action == "resume" and (unfinished := folder.unfinished()):
            logger.info("Resuming from the checkpoint in %s", folder.path)
            start = Checkpoint(unfinished.tokens, unfinished.log, folder.checkpoint_tensors())
        job.save = lambda at: folder.checkpoint(Unfinished(identity, at.tokens, at.log), at.tensors)
    first_rows = warm.points if warm else None
    engine, sampler = job.ranks.together(
        lambda: prepare(settings, geometry, corpus, job.ranks, first_rows)
    )
    if len(set(job.ranks.gather((engine.lock_free, engine.chunk_tokens)))) > 1:
        raise ValueError(
            "the ranks chose unlike engines or devices; name them with engine= and device="
        )

    lengths = torch.from_numpy(corpus.lengths)
    with job.ranks.in_step(), hold_signals() as job.signals:
        log = fit(engine, sampler, start, job)
        run = Run(
            geometry=geometry,
            tokenizer=corpus.tokenizer,
            vocabulary=warm.with_counts(corpus.vocabulary) if warm else corpus.vocabulary,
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

"""`riemb.train`: settings and text in; a trained, scored and saved model out."""

import os
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from riemb.errors import InputError
from riemb.evaluation.scoring import check_tasks, store_scores
from riemb.model import Model
from riemb.runs.configuration import settings_from_keywords
from riemb.runs.inputs import given_source
from riemb.runs.own_parts import OwnParts
from riemb.runs.pipeline import Destination, finished_run
from riemb.runs.plan import Plan, make_plan
from riemb.runs.settings import Settings
from riemb.text.source import Source
from riemb.text.tokenizer import own_name
from riemb.training.processes import Processes
from riemb.watching import Callback, Watcher


def train(
    texts: str | os.PathLike[str] | Iterable[str] | Iterable[Sequence[str]] | None = None,
    *,
    labels: Iterable[Any] | None = None,
    splits: Iterable[str] | None = None,
    ids: Iterable[Any] | None = None,
    progress: bool = True,
    callbacks: Sequence[Callback] = (),
    **settings: Any,
) -> Model:
    """Train a model, as `riemb train` does. Nothing is written unless `output` is given.

    `texts` is the path of a file or folder, or any iterable of strings or of token lists; without
    it, the keyword `data` names a data set. `labels`, `splits` and `ids` go with an iterable. The
    other keywords are the last parts of the command line's keys:

        riemb.train("corpus.txt", model="grassmann", r2=3, epochs=20)

    `manifold` and `similarity` may also be classes of your own. `tokenizer` may be a function from
    a text to its tokens, and `objective` one from a pair's score and its negatives' to the loss.

    Each of the `callbacks` is called after each epoch with a copy of the model and the log's last
    record. If one returns True, the run ends there, and is saved as stopped early.
    """
    if texts is not None and "data" in settings:
        raise InputError("give texts or the name of a data set, not both")
    own = OwnParts(
        **{key: settings[key] for key in OwnParts._fields if callable(settings.get(key))}
    )
    for key, part in own._asdict().items():
        if part is not None:
            settings[key] = own_name(part)
    if own.manifold is not None:
        del settings["manifold"]
    chosen = settings_from_keywords(settings)
    source = given_source(texts, labels, splits, ids, chosen.data)
    model, _, _ = run_training(chosen, source, own=own, show_progress=progress, callbacks=callbacks)
    assert model is not None
    return model


def run_training(
    settings: Settings,
    source: Source | None = None,
    *,
    own: OwnParts = OwnParts(),  # noqa: B008
    default_parent: Path | None = None,
    show_progress: bool = False,
    processes: Processes | None = None,
    callbacks: Sequence[Callback] = (),
    cell: dict[str, str] | None = None,
) -> tuple[Model | None, Path | None, bool]:
    """Train and score. Gives the leader's model, its folder, and whether it had to be trained.

    With a `cell`'s swept values, the settings' output is the folder of the whole sweep.
    """
    together = processes or Processes()

    def checked_plan() -> Plan:
        plan = make_plan(settings, source, own, together)
        if settings.evaluate or settings.train.evaluate_every:
            has_documents = plan.geometry.documents or plan.densities.rank
            check_tasks(settings.task, plan.corpus if has_documents else None)
        return plan

    destination = Destination(settings.output, default_parent, settings.overwrite, cell)
    watcher = Watcher(
        settings,
        [callbacks] if callable(callbacks) else list(callbacks),
        bool(settings.output or default_parent),
    )
    watch = watcher if watcher.is_needed else None
    with (
        closing(watcher),
        finished_run(checked_plan, destination, together, show_progress, watch) as outcome,
    ):
        plan, run, folder, trained = outcome
        if run is None:
            return None, None, trained
        model = Model(run).to(plan.execution.device)
        # Scores come after the commit, so that a failure among them cannot cost the training.
        if settings.evaluate:
            store_scores(model, folder, settings.task, texts=plan.corpus.bags)
        return model, folder.path if folder else None, trained

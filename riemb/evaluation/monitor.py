"""Monitors a run after each epoch: scores, TensorBoard and the user's callbacks."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from riemb.config.custom import imported
from riemb.config.settings import Settings
from riemb.errors import InputError
from riemb.evaluation.scoring import update_scores
from riemb.model import Model
from riemb.runtime.extras import needing
from riemb.store.run import Run
from riemb.store.run_files import finite_scores
from riemb.training.plan import Plan

logger = logging.getLogger(__name__)

LogRecord = dict[str, Any]
# Given a copy of the model and the log's last record. Returning True ends the run.
Callback = Callable[[Model, LogRecord], Any]


def _named_callbacks(paths: str | None) -> list[Callback]:
    callbacks = []
    for path in paths.strip("[]").split(",") if paths else ():
        if (callback := imported("train.callbacks", path.strip())) is None:
            raise InputError(f"a callback's import path is MODULE.FUNCTION, got {path!r}")
        callbacks.append(callback)
    return callbacks


class Monitor:
    def __init__(self, settings: Settings, callbacks: Sequence[Callback], has_folder: bool) -> None:
        self._every, self._options = settings.train.evaluate_every, settings.task
        self._scores_sphere, self._tensorboard = (
            settings.train.evaluate_sphere,
            settings.train.tensorboard,
        )
        self._callbacks = [*callbacks, *_named_callbacks(settings.train.callbacks)]
        self._writer: Any = None
        self._written = 0  # records
        if not all(map(callable, callbacks)):
            raise InputError("callbacks must be a list of functions f(model, record)")
        if self._tensorboard:
            if not has_folder:
                raise InputError("TensorBoard's files go into the run folder, so give an output")
            with needing("tensorboard", "train.tensorboard"):
                import tensorboard  # noqa: F401

    @property
    def is_needed(self) -> bool:
        return bool(self._every or self._scores_sphere or self._callbacks or self._tensorboard)

    def needs_run(self, plan: Plan, epoch: int) -> bool:
        return bool(self._callbacks) or self._scores_after(plan, epoch)

    def __call__(
        self, plan: Plan, run: Run | None, log: list[LogRecord], folder: Path | None
    ) -> bool:
        """Whether the run should end. Scores go into the log's last record."""
        record, epoch = log[-1], round(log[-1]["epoch"])
        model = None if run is None else Model.of(run)
        if model is not None and self._scores_after(plan, epoch):
            threads = plan.execution.threads
            list(update_scores(model, self._options, {}, plan.corpus.bags, threads=threads))
            record["scores"] = finite_scores(model.metrics)
            for task, scores in record["scores"].items():
                shown = (
                    f"{name} {v:.4f}" for name, v in scores.items() if not name.endswith("_sd")
                )
                logger.info("\nAfter epoch %d, %s: %s", epoch, task, ", ".join(shown))
        if self._tensorboard and folder is not None:
            self._draw(log, folder / "tensorboard")
        answers = [callback(model, dict(record)) for callback in self._callbacks if model]
        # A comparison may give NumPy's or torch's True; a count, as `file.write` gives, is none.
        return any((a.tolist() if hasattr(a, "tolist") else a) is True for a in answers)

    def _scores_after(self, plan: Plan, epoch: int) -> bool:
        if self._scores_sphere and epoch == plan.settings.train.sphere_epochs:
            return True
        return self._every is not None and epoch % self._every == 0

    def _draw(self, log: list[LogRecord], folder: Path) -> None:
        if self._writer is None:
            from torch.utils.tensorboard import SummaryWriter

            # The whole log is written again, so hide what an earlier start of the run left.
            self._writer = SummaryWriter(str(folder), purge_step=0)
        for record in log[self._written :]:
            curves = {name: record[name] for name in ("loss", "active", "lr", "tokens_per_second")}
            for task, scores in record.get("scores", {}).items():
                curves |= {f"{task}/{name}": value for name, value in scores.items()}
            for name, value in curves.items():
                self._writer.add_scalar(name, value, record["tokens"])
        self._written = len(log)
        self._writer.flush()

    def finish(self, plan: Plan, model: Model) -> None:
        """Give TensorBoard the run's hyperparameters, with its final loss and scores."""
        if self._writer is None:
            return
        chosen = {key: value for key, value in plan.identity.items() if value is not None}
        results = {"final/loss": model.log[-1]["loss"]}
        for task, scores in finite_scores(model.metrics).items():
            results |= {f"final/{task}/{name}": value for name, value in scores.items()}
        self._writer.add_hparams(chosen, results, run_name=".")

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()

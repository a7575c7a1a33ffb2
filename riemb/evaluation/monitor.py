"""Monitors a run after each epoch: scores, TensorBoard and the user's callbacks."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from riemb.config.settings import Settings
from riemb.errors import InputError
from riemb.evaluation.scoring import update_scores
from riemb.extras import needing
from riemb.model import Model
from riemb.store.run import Run
from riemb.store.run_files import finite_scores
from riemb.training.plan import Plan

logger = logging.getLogger(__name__)

LogRecord = dict[str, Any]
# Given a copy of the model and the log's last record. Returning True ends the run.
Callback = Callable[[Model, LogRecord], Any]


class Monitor:
    def __init__(self, settings: Settings, callbacks: Sequence[Callback], has_folder: bool) -> None:
        self._every, self._options = settings.train.evaluate_every, settings.task
        self._callbacks, self._tensorboard = callbacks, settings.train.tensorboard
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
        return bool(self._every or self._callbacks or self._tensorboard)

    def needs_run(self, epoch: int) -> bool:
        return bool(self._callbacks) or self._scores_after(epoch)

    def __call__(
        self, plan: Plan, run: Run | None, log: list[LogRecord], folder: Path | None
    ) -> bool:
        """Whether the run should end. Scores go into the log's last record."""
        record, epoch = log[-1], round(log[-1]["epoch"])
        model = None if run is None else Model.of(run)
        if model is not None and self._scores_after(epoch):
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

    def _scores_after(self, epoch: int) -> bool:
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

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()

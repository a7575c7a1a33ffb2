"""The progress bar and the training log."""

import operator
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from tqdm import tqdm

from riemb.engines.engine import Totals

_RECORDS_PER_RUN = 100
_BAR = "{desc} {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left{postfix}"


class Progress:
    """Counts corpus tokens, before subsampling, and sums losses since the last record."""

    def __init__(
        self, epochs: int, epoch_tokens: int, tokens: int, log: list[dict[str, Any]], shown: bool
    ) -> None:
        self.tokens = tokens
        self.log = log
        self._epochs, self._epoch_tokens = epochs, epoch_tokens
        self._seconds = log[-1]["seconds"] if log else 0.0
        self._since = tokens, time.perf_counter()
        self._totals = Totals()
        self._bar = tqdm(
            desc="training",
            total=epochs * epoch_tokens,
            initial=tokens,
            bar_format=_BAR,
            dynamic_ncols=True,
            smoothing=0.05,
            miniters=1,
            # A batch job's log should not fill with redrawn bars.
            mininterval=0.2 if sys.stderr.isatty() else 10,
            disable=not shown,
        )

    def add(self, tokens: int, totals: Totals, lr: float) -> None:
        self.tokens += tokens
        self._totals = Totals(*map(operator.add, self._totals, totals))
        whole = self._epochs * self._epoch_tokens
        record_tokens = min(self._epoch_tokens, whole / _RECORDS_PER_RUN)
        if self.tokens - self._since[0] >= record_tokens or self.tokens % self._epoch_tokens == 0:
            self._record(lr)
        self._bar.update(tokens)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Just after a record: the time inside does not count as training."""
        yield
        self._since = self._since[0], time.perf_counter()

    def close(self) -> None:
        self._bar.close()

    def _record(self, lr: float) -> None:
        now, totals = time.perf_counter(), self._totals
        seconds = now - self._since[1]
        self._seconds += seconds
        record = {
            "epoch": self.tokens / self._epoch_tokens,
            "tokens": self.tokens,
            "seconds": self._seconds,
            "loss": totals.loss / max(totals.centres, 1),
            "active": totals.active / max(totals.terms, 1),
            "lr": lr,
            "tokens_per_second": (self.tokens - self._since[0]) / seconds,
        }
        self.log.append(record)
        self._since, self._totals = (self.tokens, now), Totals()
        self._bar.set_description_str(f"epoch {record['epoch']:.1f}/{self._epochs}", refresh=False)
        self._bar.set_postfix_str(
            f"loss {record['loss']:.4f}, {record['active']:.0%} active, "
            f"{tqdm.format_sizeof(self.tokens_per_second)} tokens/s",
            refresh=False,
        )

    @property
    def tokens_per_second(self) -> float:
        return self.tokens / self._seconds

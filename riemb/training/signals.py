"""Holds back the signals that end a job until a checkpoint is on disk."""

import logging
import signal
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

logger = logging.getLogger(__name__)

# Slurm sends SIGTERM, and before it the signal named by --signal; submitit names SIGUSR2.
_NAMES = ("SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2")


class HeldSignals:
    def __init__(self) -> None:
        self.pending: frozenset[int] = frozenset()  # the numbers of the signals that wait
        self.handlers: dict[int, Any] = {}  # those that were there before

    def hold(self, number: int, frame: FrameType | None) -> None:
        if number == signal.SIGINT and number in self.pending:
            self.pending = frozenset()
            raise KeyboardInterrupt  # a second Ctrl-C does not wait
        self.pending |= {number}

    def deliver(self, numbers: Iterable[int]) -> None:
        """Do what the signals would have done. Training goes on if all their handlers return.

        Handlers run before a signal without one ends the process. On pre-emption SIGTERM comes
        first, and it is the handler of SIGUSR2 that asks for the job to be requeued.
        """
        waiting = sorted(numbers, key=lambda n: (not callable(self.handlers.get(n)), n))
        self.pending -= set(waiting)
        for number in waiting:
            if not callable(handler := self.handlers.get(number)):
                sys.exit(128 + number)
            handler(number, None)


@contextmanager
def hold_signals() -> Iterator[HeldSignals]:
    """A signal that still waits at the end is delivered then."""
    held = HeldSignals()
    if threading.current_thread() is threading.main_thread():
        for number in (getattr(signal, name) for name in _NAMES if hasattr(signal, name)):
            if signal.getsignal(number) not in (signal.SIG_IGN, None):
                held.handlers[number] = signal.signal(number, held.hold)
    try:
        yield held
    except Exception as error:
        # A sweep outlives a cell's error, so it would go on to its next cell and never stop.
        if held.pending:
            logger.error("riemb: error: %s", error)
            held.deliver(held.pending)
        raise
    finally:
        for number, handler in held.handlers.items():
            signal.signal(number, handler)
    held.deliver(held.pending)

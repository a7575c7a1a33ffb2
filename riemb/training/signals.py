"""Holds back the signals that end a job until a checkpoint is on disk."""

import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any

# Slurm sends SIGTERM, and before it the signal named by --signal; submitit names SIGUSR2.
_NAMES = ("SIGINT", "SIGTERM", "SIGUSR1", "SIGUSR2")


class HeldSignals:
    def __init__(self) -> None:
        self.pending = 0  # the number of the signal that waits, if one does
        self.handlers: dict[int, Any] = {}  # those that were there before

    def hold(self, number: int, frame: FrameType | None) -> None:
        if number == self.pending == signal.SIGINT:
            self.pending = 0
            raise KeyboardInterrupt  # a second Ctrl-C does not wait
        self.pending = number

    def deliver(self, number: int) -> None:
        """Do what the signal would have done. A handler that returns lets training go on."""
        self.pending = 0
        handler = self.handlers.get(number)
        if not callable(handler):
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
    finally:
        for number, handler in held.handlers.items():
            signal.signal(number, handler)
    if held.pending:
        held.deliver(held.pending)

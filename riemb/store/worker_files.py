"""The files in which each worker keeps its own part of a checkpoint.

A worker's `rows` are the numbers of its documents, in rising order.
"""

import os
import secrets
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import torch
from safetensors import safe_open
from torch import Tensor

from riemb.errors import InputError
from riemb.io.safe_files import blaming, read_file
from riemb.store.tensor_files import write_tensors

WORKERS, ROWS = ".riemb-workers", "rows"
_BLOCK_ROWS = 1 << 14


class WorkerFiles(NamedTuple):
    """Those of one moment of a run."""

    run: Path
    name: str
    workers: int

    @classmethod
    def create(cls, run: Path, workers: int) -> "WorkerFiles":
        files = cls(run, secrets.token_hex(4), workers)
        files.folder.mkdir(parents=True)
        return files

    @property
    def folder(self) -> Path:
        return self.run / WORKERS / self.name

    def check_reachable(self) -> None:
        if not self.folder.is_dir():
            raise InputError(
                f"a process cannot see {self.run}, where each keeps its own documents; the output "
                "must be on a file system that all the nodes share"
            )

    def write(self, worker: int, tensors: dict[str, Tensor]) -> None:
        write_tensors(tensors, path := self._path(worker))
        with path.open("rb+") as file:
            os.fsync(file.fileno())

    def names(self, worker: int) -> list[str]:
        return read_file(self._path(worker), lambda path: safe_open(path, "pt").keys())

    def read(self, worker: int, name: str, rows: slice = slice(None)) -> Tensor:
        # The file is mapped into memory for as long as it is open.
        with blaming(path := self._path(worker)), safe_open(path, "pt") as file:
            return file.get_slice(name)[rows].clone()

    def blocks(self, worker: int, name: str) -> Iterator[tuple[Tensor, Tensor]]:
        """A worker's rows of a tensor that has one for each document, with their numbers."""
        for at, numbers in enumerate(self.read(worker, ROWS).split(_BLOCK_ROWS)):
            if len(numbers):
                start = at * _BLOCK_ROWS
                yield numbers, self.read(worker, name, slice(start, start + len(numbers)))

    def joined(self, name: str, documents: int) -> Iterator[Tensor]:
        """All the workers' rows of such a tensor, in order, a block at a time."""
        starts = torch.arange(0, documents + _BLOCK_ROWS, _BLOCK_ROWS).clamp_max(documents)
        cuts = [
            torch.searchsorted(self.read(w, ROWS), starts).tolist() for w in range(self.workers)
        ]
        for at in range(len(starts) - 1):
            spans = [
                (w, slice(*own[at : at + 2])) for w, own in enumerate(cuts) if own[at] < own[at + 1]
            ]
            rows, values = (
                torch.cat([self.read(w, key, span) for w, span in spans]) for key in (ROWS, name)
            )
            yield values[rows.argsort()]

    def _path(self, worker: int) -> Path:
        return self.folder / f"{worker}.safetensors"

"""The processes that train one run together: one alone, or those that torchrun started."""

import logging
import math
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache, partial
from typing import Any, TypeVar

import torch
import torch.distributed as dist
from torch import Tensor

from riemb.errors import LostProcessError, UserError

logger = logging.getLogger(__name__)

Result = TypeVar("Result")

# The leader alone may tokenize, score or write for hours. A process that dies closes its
# connections, so the others still learn of that at once. This many milliseconds fit in 32 bits.
_LONGEST_WAIT = timedelta(days=21)


class Processes:
    """Every process must make the same calls in the same order. Process 0 is the leader."""

    def __init__(
        self, index: int = 0, size: int = 1, local_index: int = 0, local_size: int = 1
    ) -> None:
        self.index, self.size = index, size
        self.local_index, self.local_size = local_index, local_size
        self._out_of_step = False
        self._patient_group = (
            dist.new_group(backend="gloo", timeout=_LONGEST_WAIT) if size > 1 else None
        )

    @property
    def leads(self) -> bool:
        return self.index == 0

    def together(self, work: Callable[[], Result]) -> Result:
        """Each process's own result of `work`; see `meeting_afterwards`."""
        with self.meeting_afterwards():
            return work()

    @contextmanager
    def meeting_afterwards(self) -> Iterator[None]:
        """No process goes on before all have done this work, however long it takes.

        If it is refused in any, all raise that error.
        """
        try:
            yield
        except (UserError, OSError, MemoryError) as error:
            if not self._out_of_step:
                self.gather(error, patiently=True)
            raise
        except BaseException:
            self._out_of_step = True
            raise
        for refusal in self.gather(None, patiently=True):
            if refusal is not None:
                raise refusal

    @contextmanager
    def in_step(self) -> Iterator[None]:
        """Around work that one process may leave alone, while the others wait for it."""
        try:
            yield
        except BaseException:
            self._out_of_step = True
            raise

    def leave(self) -> None:
        """Close the connections, unless others may be waiting here: NCCL would then never return.

        The process just exits in that case, and torchrun ends the others.
        """
        if self.size > 1 and not self._out_of_step:
            # A group that is still referenced keeps its threads, which may abort Python's exit.
            self._patient_group = None
            dist.destroy_process_group()

    def gather(self, value: Any, *, patiently: bool = False) -> list[Any]:
        """Every process's value, which should be small.

        Unless it waits `patiently`, a process that is silent for 30 minutes counts as lost.
        """
        values = [value] * self.size
        group = self._patient_group if patiently else None
        self._call(partial(dist.all_gather_object, group=group), values, value)
        return values

    def share_of(self, workers: int, index: int | None = None) -> range:
        """The numbers of the workers that a process runs; by default this one."""
        index = self.index if index is None else index
        return range(index * workers // self.size, (index + 1) * workers // self.size)

    def exchange(self, parcels: list[list[Tensor]], device: torch.device) -> list[list[Tensor]]:
        """Send each process its list of 32-bit tensors, and give those that each has sent here."""
        if self.size == 1:
            return parcels
        sent = [[] if to == self.index else parcel for to, parcel in enumerate(parcels)]
        forms = self.gather([[(tuple(t.shape), t.dtype) for t in parcel] for parcel in sent])
        coming = [own[self.index] for own in forms]
        sizes = [[math.prod(shape) for shape, _ in parcel] for parcel in coming]
        incoming = torch.empty(sum(map(sum, sizes)), dtype=torch.int32, device=device)
        outgoing = torch.cat(
            [incoming[:0], *(t.flatten().view(torch.int32) for p in sent for t in p)]
        )
        lengths = list(map(sum, sizes)), [sum(t.numel() for t in parcel) for parcel in sent]
        self._call(dist.all_to_all_single, incoming, outgoing, *lengths)
        parts = iter(incoming.split([size for own in sizes for size in own] or [0]))
        found = [[next(parts).view(kind).view(shape) for shape, kind in own] for own in coming]
        found[self.index] = parcels[self.index]
        return found

    def _call(self, collective: Callable[..., Any], *arguments: Any) -> None:
        if self.size == 1:
            return
        if self._out_of_step:
            raise LostProcessError("an earlier error left the processes out of step")
        try:
            with self.in_step():
                collective(*arguments)
        except RuntimeError as error:
            # Said at once, because torchrun may end this process before the error is shown.
            logger.warning(
                "Process %d lost its connection to another one, so training stops; the same "
                "command resumes from the last checkpoint",
                self.index,
            )
            raise LostProcessError(
                f"a process was lost: {str(error).splitlines()[0][:200]}"
            ) from error


@cache
def join_processes() -> Processes:
    """The processes that torchrun's environment describes, or this process alone."""
    size = int(os.environ.get("WORLD_SIZE", 1))
    if size == 1 or "RANK" not in os.environ:
        return Processes()
    if not dist.is_initialized():
        # NCCL connects only when a CUDA tensor is first sent, so a CPU run never needs it.
        has_nccl = torch.cuda.is_available() and dist.is_nccl_available()
        dist.init_process_group("cpu:gloo,cuda:nccl" if has_nccl else "gloo")
    local = int(os.environ.get("LOCAL_RANK", 0)), int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    return Processes(int(os.environ["RANK"]), size, *local)

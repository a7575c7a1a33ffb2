"""A team's state on its way to a checkpoint, back from one, and into one set of tables.

The resume file holds the word tables. Each worker's own file holds its documents and its
optimizer's state, so no document's row passes between processes.
"""

import shutil
from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from riemb.recipes.family import Tables
from riemb.store.mapped_tables import mapped_table
from riemb.store.worker_files import ROWS, WorkerFiles
from riemb.training.workers import Team, Worker, document_tables

Tensors = dict[str, Tensor]


def new_files(team: Team, run: Path) -> WorkerFiles:
    processes, size = team.processes, team.size or 1
    made = processes.together(lambda: WorkerFiles.create(run, size).name if processes.leads else "")
    files = WorkerFiles(run, processes.gather(made)[0], size)
    processes.together(files.check_reachable)
    return files


def save_workers(
    team: Team, run: Path, check: Callable[[Tensors], Tensors]
) -> tuple[Tensors, WorkerFiles | None]:
    """Write each worker's file, and give what is left for the resume file."""
    if team.size is None:
        return check(team.engine.snapshot()), None
    files = new_files(team, run)

    def write() -> Tensors:
        for worker in team.workers:
            snapshot = check(worker.engine.snapshot())
            shared = {name: snapshot.pop(name) for name in _shared_names(worker, snapshot)}
            files.write(worker.number, snapshot | _rows_of(worker))
        return shared

    return team.processes.together(write), files


def restore(team: Team, tensors: Tensors, files: WorkerFiles | None) -> None:
    """The checkpoint may be of any number of workers, or of threads."""
    for worker in team.workers:
        own, found = document_tables(worker.engine.problem.recipe), dict(tensors)
        earlier = worker.number % files.workers if files else 0
        for name in {*(files.names(earlier) if files else tensors)} - {ROWS}:
            if name.partition(".")[0] not in own:
                found[name] = files.read(earlier, name) if files else tensors[name]
            elif files:
                found[name] = _own_rows(worker, team, files, name)
            elif worker.documents is not None:
                found[name] = tensors[name][worker.documents if len(worker.documents) else [0]]
        worker.engine.restore(found)


def joined_tables(team: Team, parts: list[Tables], documents: int, run: Path | None) -> Tables:
    """From the flat tables of this process's workers. Every process calls it.

    Of several, only the leader gets the documents, in a temporary file.
    """
    first, processes = team.workers[0], team.processes
    names = [] if first.documents is None else document_tables(team.engine.problem.recipe)
    tables = {name: flat for name, flat in parts[0].items() if name not in names}
    if names and processes.size > 1:
        assert run is not None
        files = new_files(team, run)

        def write() -> None:
            for worker, own in zip(team.workers, parts, strict=True):
                files.write(worker.number, {name: own[name] for name in names} | _rows_of(worker))

        processes.together(write)
        tables = {name: flat.cpu() for name, flat in tables.items()}
        if processes.leads:
            for name in names:
                tables[name] = mapped_table(
                    files.joined(name, documents), parts[0][name].shape[1], files.run
                )
            shutil.rmtree(files.folder)
        return tables
    for name in names:
        whole = tables[name] = parts[0][name].new_empty(documents, parts[0][name].shape[1])
        for worker, own in zip(team.workers, parts, strict=True):
            rows = _rows_of(worker)[ROWS]
            whole.index_copy_(0, rows.to(whole.device), own[name][: len(rows)])
    return tables


def _rows_of(worker: Worker) -> Tensors:
    return {} if worker.documents is None else {ROWS: worker.documents}


def _shared_names(worker: Worker, snapshot: Tensors) -> list[str]:
    """The word tables, also in any other form that the engine trains them in."""
    engine, own = worker.engine, document_tables(worker.engine.problem.recipe)
    live = {name: flat for name, (flat, _) in engine.live_tables().items() if name not in own}
    return [
        name for name, t in snapshot.items() if name in live or any(t is o for o in live.values())
    ]


def _own_rows(worker: Worker, team: Team, files: WorkerFiles, name: str) -> Tensor:
    rows = worker.documents
    if rows is not None and files.workers == team.size:
        return files.read(worker.number, name)
    count, sample = (
        len(worker.engine.problem.tables[name.partition(".")[0]]),
        files.read(0, name, slice(1)),
    )
    found = sample.repeat(count, *[1] * (sample.ndim - 1))
    rows = torch.arange(count) if rows is None else rows
    for earlier in range(files.workers * bool(len(rows))):
        for numbers, values in files.blocks(earlier, name):
            places = torch.searchsorted(rows, numbers).clamp_max(len(rows) - 1)
            is_own = rows[places] == numbers
            found[places[is_own]] = values[is_own]
    return found

"""A run folder's life: locked by one job, checkpointed, and switched whole to a new run.

New files are written in a staging folder and renamed into place. The staged manifest is the
commit point: if a job dies while renaming, whoever opens the folder next finishes the switch.
"""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor

from riemb.config.custom import CustomCode
from riemb.errors import ExistingFileError, FileError, InputError, MissingFileError
from riemb.io.own_files import CARD, checksum, edited_files, is_own_card, refuse_replacing
from riemb.io.safe_files import blaming, read_file, written_aside
from riemb.store import run_files as files
from riemb.store.contents import (
    ADDED_FILES,
    FILES,
    HEAD,
    HEAD_TENSORS,
    LOG,
    MANIFEST,
    METRICS,
    PREDICTIONS,
    Contents,
    contents_of,
    run_of,
)
from riemb.store.migration import FORMAT, migrate_identity
from riemb.store.model_cards import Card, card_text, run_card
from riemb.store.run import Run
from riemb.store.tensor_files import write_tensors
from riemb.store.worker_files import WORKERS

INDEX = "riemb-index.sqlite"
_JOURNAL = f"{INDEX}-journal"
ENCODED = ".riemb-encoded.sqlite"
_RESUME = "resume.safetensors"
_STAGING = ".riemb-staging"
_SIGNATURES = ".riemb-scores"
_LOCK = ".riemb-lock"
_COPYING_SECONDS = 5


class Unfinished(NamedTuple):
    """What the resume file says of its run."""

    identity: dict[str, Any]
    tokens: int
    log: list[dict[str, Any]]
    workers: tuple[str, int] | None = None  # the name of their files, and how many they are


def holds_index(path: Path) -> bool:
    """While one replaces the other, a folder may hold a run too. Then that counts."""
    has_run = (path / MANIFEST).exists() or (path / _STAGING / MANIFEST).exists()
    return (path / INDEX).is_file() and not has_run


def open_run(path: Path, custom: CustomCode, *, strict: bool = True) -> Run:
    """Read the finished run in a folder; see `run_of`."""
    if not path.is_dir():
        raise MissingFileError(
            f"{path} is a file, not a run folder" if path.exists() else f"{path} does not exist"
        )
    if (path / _STAGING / MANIFEST).exists():
        with claim(path):
            pass
    if not (path / MANIFEST).exists():
        if (path / _RESUME).exists():
            raise InputError(f"the run in {path} is unfinished; repeat its command to resume it")
        if holds_index(path):
            raise InputError(f"{path} holds an index, and this needs a run of riemb train")
        raise MissingFileError(f"{path} is not a run folder: it has no {MANIFEST}")
    if "encoder" in files.read_manifest(path):
        raise InputError(f"{path} uses a pretrained encoder, so it has no word vectors")
    return run_of(files.read_contents(path), custom, path, strict)


@contextmanager
def claim(path: Path) -> Iterator["RunFolder"]:
    """Create the folder and lock it. A folder that was created and stays empty is removed."""
    created = [folder for folder in (path, *path.parents) if not os.path.lexists(folder)]
    lock = FileLock(path / _LOCK, timeout=0)
    try:
        path.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(f"another job is writing to {path}; choose another output") from None
    except OSError as error:
        reason = "it is a file" if path.is_file() else error.strerror
        raise FileError(f"cannot write to the output folder {path}: {reason}") from None
    try:
        folder = RunFolder(path)
        folder.settle()
        yield folder
    finally:
        with suppress(OSError):
            (path / _LOCK).unlink()
        lock.release()
        with suppress(OSError):
            for empty in created:
                empty.rmdir()


class RunFolder:
    """A folder that this job has claimed."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._staging = path / _STAGING

    def finished(self) -> dict[str, Any] | None:
        """The identity of the finished run here, which is empty unless training made it.

        Gives None if there is no run, and refuses files that are not riemb's.
        """
        own: list[str] = [LOG] if (self.path / _RESUME).exists() else []
        identity: dict[str, Any] | None = {} if holds_index(self.path) else None
        if (self.path / MANIFEST).exists():
            manifest = files.read_manifest(self.path)
            with blaming(self.path / MANIFEST):
                identity, own = manifest["identity"] or {}, manifest["files"]
        self.check_unused(name for name in FILES if name not in own)
        return identity

    def added_files(self) -> set[str]:
        """Those that belong to the run here, and go with it."""
        if not (self.path / MANIFEST).exists():
            return set()
        return ADDED_FILES.intersection(files.read_manifest(self.path).get("files", ()))

    def edited_results(self) -> list[Path]:
        """The tables and maps of the run here that a user has changed."""
        results = sorted(self.added_files() - {HEAD, HEAD_TENSORS})
        if not results:
            return []
        if (checksums := files.read_manifest(self.path).get("checksums")) is not None:
            return edited_files(self.path, {name: checksums.get(name, "") for name in results})
        # Format 4 has no checksums, so there a result must not be newer than the manifest.
        written = (self.path / MANIFEST).stat().st_mtime + _COPYING_SECONDS
        paths = (self.path / name for name in results)
        return [path for path in paths if path.exists() and path.stat().st_mtime > written]

    def check_unused(self, names: Iterable[str]) -> None:
        """Refuse to write over a file of the user's own."""
        for name in names:
            if os.path.lexists(self.path / name) and name not in self.added_files():
                raise InputError(
                    f"{self.path / name} is not part of a riemb run and would be overwritten; "
                    "move it, or choose another output"
                )

    def check_empty(self, overwrite: bool, spared: Path | None = None) -> None:
        """`spared` is an edited file that the caller will move to safety."""
        refuse_replacing([path for path in self.edited_results() if path != spared])
        if (self.finished() is not None or self.unfinished()) and not overwrite:
            raise ExistingFileError(
                f"{self.path} already holds a run or an index; replace it with overwrite=true, or "
                "in Python overwrite=True"
            )

    def unfinished(self) -> Unfinished | None:
        if not (self.path / _RESUME).exists():
            return None

        facts = self._resume_facts()
        with blaming(self.path / _RESUME):
            state = Unfinished(
                facts["identity"], facts["tokens"], facts["log"], facts.get("workers")
            )
            return state._replace(identity=migrate_identity(state.identity, []))

    def format_version(self) -> int:
        has_manifest = (self.path / MANIFEST).exists()
        facts = files.read_manifest(self.path) if has_manifest else self._resume_facts()
        return facts["format_version"]

    def _resume_facts(self) -> dict[str, Any]:
        def parse(path: Path) -> tuple[int, dict[str, Any]]:
            with safe_open(path, "pt") as file:
                facts = json.loads(file.metadata()["riemb"])
            return int(facts["format_version"]), facts

        version, facts = read_file(self.path / _RESUME, parse)
        files.check_version(version, self.path / _RESUME)
        return facts

    def checkpoint_tensors(self) -> dict[str, Tensor]:
        """Any process may read these, while the leader holds the folder."""
        return read_file(self.path / _RESUME, load_file)

    def checkpoint(self, state: Unfinished, tensors: dict[str, Tensor]) -> None:
        """Replace the resume file. The log is refreshed too, unless it is a finished run's."""
        facts = json.dumps({"format_version": FORMAT, **state._asdict()})
        with self._staged() as staging:
            write_tensors(tensors, staging / _RESUME, {"riemb": facts})
            _move(staging / _RESUME, self.path)
            for earlier in self.path.glob(f"{WORKERS}/*"):
                if not state.workers or earlier.name != state.workers[0]:
                    shutil.rmtree(earlier, ignore_errors=True)
            if not (self.path / MANIFEST).exists():
                files.write_content(LOG, state.log, staging / LOG)
                _move(staging / LOG, self.path)

    def commit(
        self, run: Run | Contents, added: Mapping[str, Callable[[Path], Any]] | None = None
    ) -> None:
        """Make this the folder's run. What was here stays until the new run is all on disk.

        `added` has a function that writes each further file.
        """
        contents = contents_of(run) if isinstance(run, Run) else run
        self.check_unused(added or ())
        with self._staged() as staging:
            for name, write in (added or {}).items():
                write(staging / name)
                _flush(staging / name)
                contents[MANIFEST]["files"].append(name)
                contents[MANIFEST].setdefault("checksums", {})[name] = checksum(staging / name)
            for name, content in contents.items():
                path = staging / ("manifest" if name == MANIFEST else name)
                files.write_content(name, content, path)
                _flush(path)
            refuse_replacing(self.edited_results())
            (staging / "manifest").replace(staging / MANIFEST)
        self.finish(run_card(self.path))

    def commit_index(self, write: Callable[[Path], None], is_whole: bool) -> None:
        """Make the folder an index.

        `write` fills a new file, or replaces an index that `is_whole` in one transaction.
        """
        if holds_index(self.path) and is_whole:
            write(self.path / INDEX)
            return
        with self._staged() as staging:
            write(staging / INDEX)
            (self.path / _JOURNAL).unlink(missing_ok=True)
            _move(staging / INDEX, self.path)
        for name in MANIFEST, *self.added_files(), *FILES, PREDICTIONS, _RESUME, _SIGNATURES:
            (self.path / name).unlink(missing_ok=True)

    def finish(self, card: Card) -> None:
        """Once a run or an index is saved, drop what served to resume it, and write its card."""
        shutil.rmtree(self.path / WORKERS, ignore_errors=True)
        (self.path / ENCODED).unlink(missing_ok=True)
        self._write_card(card)

    def signatures(self) -> dict[str, str]:
        """What each task's scores were made from. Without them, the scores are made again."""
        with suppress(OSError, ValueError, TypeError):
            return dict(json.loads((self.path / _SIGNATURES).read_bytes()))
        return {}

    def replace_metrics(
        self,
        metrics: dict[str, dict[str, float]],
        signatures: dict[str, str],
        new_predictions: dict[str, list[dict[str, Any]]],
    ) -> None:
        known = files.read_predictions(self.path) | new_predictions
        predictions = {entry: known[entry] for entry in metrics if known.get(entry)}
        with self._staged() as staging:
            (self.path / PREDICTIONS).unlink(missing_ok=True)
            if predictions:
                files.write_content(PREDICTIONS, predictions, staging / PREDICTIONS)
                _move(staging / PREDICTIONS, self.path)
            files.write_content(METRICS, metrics, staging / METRICS)
            (staging / _SIGNATURES).write_text(json.dumps(signatures), "utf-8")
            for name in METRICS, _SIGNATURES:
                _move(staging / name, self.path)
        self._write_card(run_card(self.path))

    def settle(self) -> None:
        """Finish a switch that reached its commit point, and drop any other staged files."""
        if (self._staging / MANIFEST).exists():
            names = files.read_manifest(self._staging)["files"]
            for name in *self.added_files(), MANIFEST:
                (self.path / name).unlink(missing_ok=True)
            for name in *FILES, *ADDED_FILES.intersection(names):
                if name not in names:
                    (self.path / name).unlink(missing_ok=True)
                elif name != MANIFEST and (self._staging / name).exists():
                    (self._staging / name).replace(self.path / name)
            for name in _RESUME, INDEX, _JOURNAL, PREDICTIONS:
                (self.path / name).unlink(missing_ok=True)
            (self._staging / MANIFEST).replace(self.path / MANIFEST)
        shutil.rmtree(self._staging, ignore_errors=True)

    def _write_card(self, card: Card) -> None:
        if not os.path.lexists(path := self.path / CARD) or is_own_card(path):
            with written_aside(path) as draft:
                draft.write_text(card_text(card), "utf-8", newline="\n")

    @contextmanager
    def _staged(self) -> Iterator[Path]:
        self._staging.mkdir()
        try:
            yield self._staging
        finally:
            self.settle()


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def _move(path: Path, folder: Path) -> None:
    _flush(path)
    path.replace(folder / path.name)

"""The token cache: corpora on disk, keyed by content and settings, shared between jobs."""

import errno
import hashlib
import logging
import os
import shutil
import tempfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from riemb.errors import FileError
from riemb.io.safe_files import written_aside
from riemb.text.corpus import Corpus, open_corpus, write_corpus
from riemb.text.source import Source, content_key
from riemb.text.tokenizer import Tokenizer

logger = logging.getLogger(__name__)

_READERS = ("io", "text", "datasets")


def cache_folder() -> Path:
    """$RIEMB_CACHE, or `riemb` in the user's cache folder."""
    if folder := os.environ.get("RIEMB_CACHE"):
        return Path(folder).expanduser()
    return user_cache_path("riemb")


def load_corpus(
    source: Source,
    tokenizer: Tokenizer,
    min_count: int,
    known: Sequence[str] = (),
    processes: int = 1,
    openings: bool = False,
    may_choose: bool = False,
) -> Corpus:
    """The source's corpus, tokenized now unless the cache has it."""

    def write(folder: Path) -> None:
        try:
            write_corpus(
                source, tokenizer, min_count, folder, known, processes, openings, may_choose
            )
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            raise FileError(
                f"cannot write the token cache in {folder.parent}: {error.strerror}; set "
                "RIEMB_CACHE to a folder with more free space"
            ) from None

    root = cache_folder() / "tokens"
    with suppress(OSError):
        root.mkdir(parents=True, exist_ok=True)
    # Nothing tells when a user's own tokenizer has changed, so its results are not kept.
    if source.key is not None and tokenizer.split is None:
        # The readers' own code is in the key, so a corrected reader never meets old results.
        package = Path(__file__).parents[1]
        readers = [path for part in _READERS for path in sorted((package / part).glob("*.py"))]
        code = content_key(readers, tokenizer, min_count, known, openings, may_choose)
        folder = root / hashlib.sha256((source.key() + code).encode()).hexdigest()[:32]
        if (corpus := _reuse(folder)) is not None:
            return corpus
        if os.access(root, os.W_OK) and root.is_dir():
            return _fill(folder, source.origin, write)
        logger.warning("Cannot write the token cache in %s; set RIEMB_CACHE to keep one", root)
    with tempfile.TemporaryDirectory(prefix="riemb-") as temporary:
        write(Path(temporary))
        # A POSIX mapping outlives its file.
        corpus = open_corpus(Path(temporary), mapped=os.name == "posix")
    return replace(corpus, tokenizer=tokenizer) if corpus.tokenizer == tokenizer else corpus


def cached_array(
    corpus: Corpus, name: str, kind: np.dtype, write: Callable[[Path], None]
) -> np.ndarray:
    """An array that is computed from the corpus, and kept beside its tokens if those are kept."""
    path = corpus.folder and corpus.folder / name
    if path is None or not (path.exists() or os.access(path.parent, os.W_OK)):
        with tempfile.TemporaryDirectory(prefix="riemb-", ignore_cleanup_errors=True) as temporary:
            write(path := Path(temporary, name))
            return np.memmap(path, kind, "c")
    if not path.exists():
        with FileLock(path.with_suffix(".lock")):
            if not path.exists():
                with written_aside(path) as draft:
                    write(draft)
    return np.memmap(path, kind, "c")


def _reuse(folder: Path) -> Corpus | None:
    try:
        corpus = replace(open_corpus(folder), folder=folder)
    except (OSError, ValueError, KeyError):
        return None
    logger.info("Reusing the token cache in %s", folder)
    return corpus


def _fill(folder: Path, origin: str, write: Callable[[Path], None]) -> Corpus:
    """One job tokenizes, aside; the others wait for its rename."""
    with FileLock(folder.with_suffix(".lock")):
        if (corpus := _reuse(folder)) is not None:
            return corpus
        logger.info("Tokenizing %s", origin)
        draft = folder.with_suffix(".partial")
        for leftover in folder, draft:
            shutil.rmtree(leftover, ignore_errors=True)
        draft.mkdir()
        try:
            write(draft)
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        return replace(open_corpus(folder), folder=folder)

"""The token cache: corpora on disk, keyed by content and settings, shared between jobs."""

import hashlib
import logging
import os
import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from riemb.text.corpus import Corpus, open_corpus, write_corpus
from riemb.text.source import Source, content_key
from riemb.text.tokenizer import Tokenizer

logger = logging.getLogger(__name__)


def cache_folder() -> Path:
    """$RIEMB_CACHE, or `riemb` in the user's cache folder."""
    if folder := os.environ.get("RIEMB_CACHE"):
        return Path(folder).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "riemb"


def load_corpus(source: Source, tokenizer: Tokenizer, min_count: int) -> Corpus:
    """The source's corpus, tokenized now unless the cache has it."""
    root = cache_folder() / "tokens"
    with suppress(OSError):
        root.mkdir(parents=True, exist_ok=True)
    if source.key is not None:
        # This package's own code is in the key, so a corrected reader never meets old results.
        code = content_key(sorted(Path(__file__).parent.glob("*.py")), tokenizer, min_count)
        folder = root / hashlib.sha256((source.key() + code).encode()).hexdigest()[:32]
        if (corpus := _reuse(folder)) is not None:
            return corpus
        if os.access(root, os.W_OK) and root.is_dir():
            return _fill(folder, source, tokenizer, min_count)
        logger.warning("Cannot write the token cache in %s; set RIEMB_CACHE to keep one", root)
    with tempfile.TemporaryDirectory(prefix="riemb-") as temporary:
        write_corpus(source, tokenizer, min_count, Path(temporary))
        # A POSIX mapping outlives its file.
        return open_corpus(Path(temporary), mapped=os.name == "posix")


def _reuse(folder: Path) -> Corpus | None:
    try:
        corpus = open_corpus(folder)
    except (OSError, ValueError, KeyError):
        return None
    logger.info("Reusing the token cache in %s", folder)
    return corpus


def _fill(folder: Path, source: Source, tokenizer: Tokenizer, min_count: int) -> Corpus:
    """One job tokenizes, aside; the others wait for its rename."""
    with FileLock(folder.with_suffix(".lock")):
        if (corpus := _reuse(folder)) is not None:
            return corpus
        logger.info("Tokenizing %s", source.origin)
        draft = folder.with_suffix(".partial")
        for leftover in folder, draft:
            shutil.rmtree(leftover, ignore_errors=True)
        draft.mkdir()
        try:
            write_corpus(source, tokenizer, min_count, draft)
            draft.rename(folder)
        finally:
            shutil.rmtree(draft, ignore_errors=True)
        return open_corpus(folder)

"""Single files: written aside and renamed, so never half written, and named when damaged."""

import os
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from safetensors import SafetensorError

from riemb.errors import ExistingFileError, FileError, InputError, MissingFileError

Content = TypeVar("Content")


def check_free(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise InputError(f"{path} is a folder; name a file")
    if os.path.lexists(path) and not overwrite:
        raise ExistingFileError(f"{path} exists; choose another output, or set overwrite=true")


@contextmanager
def written_aside(path: Path) -> Iterator[Path]:
    """A path to write to, which becomes `path` if all goes well."""
    draft = path.with_name(f".riemb-{secrets.token_hex(4)}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield draft
        draft.replace(path)
    except OSError as error:
        raise FileError(f"cannot write {path}: {error.strerror or error}") from None
    finally:
        if draft.exists():
            draft.unlink()


def read_file(path: Path, parse: Callable[[Path], Content]) -> Content:
    """Parse a file of a run folder; any failure names the file."""
    if not path.is_file():
        raise MissingFileError(f"{path} is missing")
    with blaming(path):
        return parse(path)


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Around the use of a file's content: an error means that the file is damaged."""
    try:
        yield
    except KeyError as error:
        raise InputError(f"{path} is damaged or not riemb's: it lacks {error}") from None
    except (ValueError, TypeError, AttributeError, SafetensorError) as error:
        raise InputError(f"{path} is damaged or not riemb's: {error}") from None

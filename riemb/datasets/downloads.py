"""Finds a public data file: in $RIEMB_DATA, in the cache, or at its publisher."""

import logging
import os
import tarfile
import zipfile
from pathlib import Path
from typing import Any

from filelock import FileLock

from riemb.datasets.converters import as_it_is
from riemb.datasets.publishers import PUBLISHED, Published
from riemb.errors import InputError, MissingFileError
from riemb.io.lines import find_plain
from riemb.io.safe_files import written_aside
from riemb.text.cache import cache_folder

logger = logging.getLogger(__name__)

_TIMEOUT_SECONDS = 30


def is_offline() -> bool:
    return bool(os.environ.get("RIEMB_OFFLINE"))


def find_data_file(name: str) -> Path:
    """The file of this name. In $RIEMB_DATA it may have any compression."""
    folder = os.environ.get("RIEMB_DATA")
    if folder and (found := find_plain(Path(folder).expanduser() / name)):
        return found
    path = cache_folder() / "datasets" / name
    if path.is_file():
        return path
    if name not in PUBLISHED:
        raise MissingFileError(f"{name} cannot be downloaded; put it in {_data_folder()}")
    path.parent.mkdir(parents=True, exist_ok=True)
    # The cells of a sweep all ask at once.
    with FileLock(cache_folder() / "datasets" / ".lock"):
        if not path.is_file():
            _convert(_download(name, PUBLISHED[name]), name, path)
    return path


def _download(name: str, published: Published) -> Path:
    import pooch

    # An archive serves several names, and plain files of different sets may be called the same.
    saved_as = name if published.convert is as_it_is else published.url.rpartition("/")[2]
    path = cache_folder() / "downloads" / saved_as
    advice = f"Save {published.url} as {path}, or put {name} in {_data_folder()}"
    if is_offline() and not path.is_file():
        raise MissingFileError(f"{name} is not here, and RIEMB_OFFLINE forbids downloads. {advice}")

    def fetch(url: str, target: str, owner: None) -> None:
        if is_offline():
            raise InputError("the saved copy is not the publisher's")
        logger.info("Downloading %s", url)
        options = {"timeout": _TIMEOUT_SECONDS, "hooks": {"response": _keep_packed}}
        pooch.HTTPDownloader(progressbar=True, **options)(url, target, owner)

    pooch.get_logger().setLevel(logging.WARNING)
    try:
        pooch.retrieve(published.url, published.checksum, path.name, path.parent, downloader=fetch)
    except ValueError:
        raise InputError(
            f"the file for {name} does not have the checksum {published.checksum}. {advice}"
        ) from None
    except OSError as error:  # the errors of `requests` among them
        status = getattr(getattr(error, "response", None), "status_code", None)
        reason = f"HTTP {status}" if status else error.strerror or type(error).__name__
        raise MissingFileError(f"cannot download {name} ({reason}). {advice}") from None
    return path


def _keep_packed(response: Any, **_: Any) -> None:
    """Some hosts call a .gz file's own compression its Content-Encoding, which would be undone."""
    if response.url.endswith(".gz"):
        response.raw.headers.pop("Content-Encoding", None)


def _convert(download: Path, name: str, path: Path) -> None:
    try:
        with written_aside(path) as draft:
            PUBLISHED[name].convert(download, name, draft)
    except (ValueError, EOFError, tarfile.TarError, zipfile.BadZipFile) as error:
        raise InputError(
            f"cannot make {name} from {download}: {error}. Delete it, and retry"
        ) from None


def _data_folder() -> str:
    return os.environ.get("RIEMB_DATA") or "a folder, and set RIEMB_DATA to that folder"

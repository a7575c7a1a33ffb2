"""Downloads a folder from the Hugging Face Hub."""

import glob
import os
import re
from pathlib import Path

from riemb.datasets.downloads import is_offline
from riemb.errors import InputError, MissingFileError
from riemb.runtime.extras import needing
from riemb.store.contents import FILES, HEAD, HEAD_TENSORS, MANIFEST
from riemb.store.folder import INDEX

_ADDRESS = re.compile(r"hf://([^/@]+/[^/@]+)(?:@([^/]+))?((?:/[^/.][^/]*)*)/?")


def is_on_hub(path: object) -> bool:
    return isinstance(path, str) and path.startswith("hf://")


def locate(path: str | os.PathLike[str]) -> Path:
    return _download(str(path)) if is_on_hub(path) else Path(path).expanduser()


def _download(address: str) -> Path:
    """Where the folder lies in Hugging Face's cache. It gets only the files that riemb opens."""
    if not (found := _ADDRESS.fullmatch(address)):
        raise InputError(f"expected hf://OWNER/NAME, with any @REVISION and /FOLDER, got {address}")
    with needing("hub", "a folder on the Hugging Face Hub"):
        from huggingface_hub import snapshot_download

    name, revision, inner = found[1], found[2], Path(found[3].lstrip("/"))
    wanted = [glob.escape((inner / f).as_posix()) for f in (*FILES, HEAD, HEAD_TENSORS, INDEX)]
    try:
        root = snapshot_download(
            name, revision=revision, allow_patterns=wanted, local_files_only=is_offline()
        )
    except (OSError, ValueError) as error:
        lines = [line for line in str(error).splitlines() if line.strip()]
        reason = "RIEMB_OFFLINE forbids it" if is_offline() else " ".join(lines[:2])
        raise MissingFileError(f"cannot download {address}: {reason}") from None
    if not any(Path(root, inner, file).exists() for file in (MANIFEST, INDEX)):
        raise MissingFileError(f"{address} has no {MANIFEST} or {INDEX}, so it is not riemb's")
    return Path(root, inner)

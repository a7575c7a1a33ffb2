"""What a classifier or a clustering stores beside the run that encodes its texts."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from safetensors.torch import load_file
from torch import Tensor

from riemb.io.safe_files import blaming, read_file
from riemb.store.contents import HEAD, HEAD_TENSORS, MANIFEST
from riemb.store.migration import migrate_head
from riemb.store.run_files import read_manifest
from riemb.store.tensor_files import write_tensors

Writers = dict[str, Callable[[Path], Any]]  # by file name


class Head(NamedTuple):
    facts: dict[str, Any]  # as JSON holds them; "kind" is "classifier" or "clusters"
    tensors: dict[str, Tensor]

    def writers(self) -> Writers:
        return {
            HEAD: lambda path: path.write_text(json.dumps(self.facts) + "\n", "utf-8"),
            HEAD_TENSORS: lambda path: write_tensors(self.tensors, path),
        }


def read_head(folder: Path) -> Head | None:
    """None for a run that has none, and for a file."""
    if not (folder / MANIFEST).exists():
        return None
    if HEAD not in read_manifest(folder).get("files", ()):
        return None
    facts, tensors = read_head_facts(folder), read_file(folder / HEAD_TENSORS, load_file)
    with blaming(folder / HEAD):
        return Head(*migrate_head(facts, tensors))


def read_head_facts(folder: Path) -> dict[str, Any]:
    return read_file(folder / HEAD, lambda path: dict(json.loads(path.read_bytes())))

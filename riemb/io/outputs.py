"""What an output's suffix says of its format, and files that are compressed as it says."""

import mimetypes
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from xopen import xopen

from riemb.errors import InputError
from riemb.io.lines import plain_name
from riemb.io.safe_files import written_aside

# The formats that a suffix may stand for, the usual one first.
Suffixes = Mapping[str, Sequence[str]]

# Formats of data and of models that Python's own list of file types lacks.
_OTHER_SUFFIXES = {
    *(".jsonl", ".ndjson", ".tab", ".parquet", ".pq", ".arrow", ".feather", ".orc", ".avro"),
    *(".npy", ".npz", ".safetensors", ".pt", ".pth", ".ckpt", ".onnx", ".gguf", ".pb", ".mat"),
    *(".pkl", ".pickle", ".joblib", ".kv", ".hdf", ".hdf5", ".zarr", ".faiss", ".rds", ".arff"),
    *(".xlsx", ".xlsm", ".ods", ".docx", ".db", ".sqlite", ".duckdb", ".yaml", ".yml", ".toml"),
    *(".md", ".tgz", ".7z", ".rar", ".lz4", ".lzma", ".br", ".zstd", ".gzip", ".vec", ".trec"),
}
# These are read by seeking, which a compressed stream does not allow.
_NEVER_COMPRESSED = {"parquet", "npz", "safetensors"}


def choose_format(path: Path, suffixes: Suffixes, default: str, given: str | None = None) -> str:
    """The format to write. A suffix that names no format at all gets the `default`."""
    suffix = plain_name(path).suffix.lower()
    if suffix not in suffixes and _names_a_format(suffix):
        raise InputError(f"cannot write {path} as {suffix}; end its name in {_either(suffixes)}")
    kind = given or suffixes.get(suffix, [default])[0]
    if kind not in suffixes.get(suffix, [kind]):
        fitting = [name for name, kinds in suffixes.items() if kind in kinds]
        raise InputError(
            f"format={kind} does not fit the suffix of {path}; end its name in {_either(fitting)}"
        )
    if kind in _NEVER_COMPRESSED and _compression(path):
        raise InputError(f"a {kind} file cannot be compressed; leave out the {path.suffix}")
    return kind


def check_folder_name(path: Path) -> None:
    """For an output that is a folder."""
    suffix = path.suffix.lower()
    is_file_name = _names_a_format(suffix) or suffix == ".txt" or _compression(path)
    if is_file_name and not path.is_dir():
        raise InputError(f"the output is a folder, so its name cannot end in {suffix}: {path}")


@contextmanager
def open_output(path: Path) -> Iterator[IO[bytes]]:
    """A stream that becomes the file if all goes well."""
    with (
        written_aside(path) as draft,
        xopen(draft, "wb", threads=0, format=_compression(path)) as stream,
    ):
        yield stream


def _compression(path: Path) -> Any:
    return path.suffix[1:].lower() if plain_name(path).name != path.name else None


def _names_a_format(suffix: str) -> bool:
    kind = mimetypes.MimeTypes().types_map[True].get(suffix, "text/plain")
    return suffix in _OTHER_SUFFIXES or kind != "text/plain"


def _either(names: Any) -> str:
    *others, last = names
    return f"{', '.join(others)} or {last}" if others else last

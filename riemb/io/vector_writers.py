"""Writes named vectors for other tools: in word2vec's formats, as arrays, or as tables."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from safetensors.numpy import save

from riemb.io.lines import plain_name
from riemb.io.outputs import Suffixes, open_output
from riemb.io.safe_files import check_free
from riemb.io.table_writers import TABLE_FORMATS, TABLE_SUFFIXES, Column, write_table

ARRAY_FORMATS = ("npy", "npz", "safetensors")
ARRAY_SUFFIXES: Suffixes = {f".{kind}": [kind] for kind in ARRAY_FORMATS}
FORMATS = ("text", "binary", "projector", *ARRAY_FORMATS, *TABLE_FORMATS)
SUFFIXES: Suffixes = {
    ".txt": ["text", "projector", "csv", "tsv", "jsonl"],
    ".vec": ["text"],
    ".bin": ["binary"],
    **ARRAY_SUFFIXES,
    **TABLE_SUFFIXES,
    ".tsv": ["projector", "tsv"],
}
# These formats keep the names in a second file.
_BESIDE = {"npy": "names.txt", "safetensors": "names.txt", "projector": "metadata.tsv"}


def write_vectors(
    path: Path,
    kind: str,
    names: list[str],
    vectors: np.ndarray,
    labels: list[Any] | None,
    overwrite: bool,
) -> list[Path]:
    """Returns the files written. A label is a string, a list of them, or None."""
    paths = [path]
    if kind in _BESIDE:
        paths.append(path.with_name(f"{plain_name(path).stem}.{_BESIDE[kind]}"))
    for target in paths:
        check_free(target, overwrite)
    if kind in TABLE_FORMATS:
        columns = {Column("name"): names} | ({label_column(labels): labels} if labels else {})
        vector = Column("vector", "vector", vectors.shape[1])
        write_table(path, kind, [*columns, vector], zip(*columns.values(), vectors, strict=True))
        return paths
    with open_output(path) as file:
        if kind in ARRAY_FORMATS:
            named = {"names": np.array(names)} if kind == "npz" else {}
            write_arrays(file, kind, {"vectors": vectors} | named)
        elif kind == "projector":
            file.writelines(row + b"\n" for row in _as_text(vectors, "\t"))
        else:
            _write_word2vec(file, kind, names, vectors)
        for target in paths[1:]:
            with open_output(target) as beside:
                lines = _name_lines(names, labels if kind == "projector" else None)
                beside.writelines(f"{line}\n".encode() for line in lines)
    return paths


def write_arrays(file: IO[bytes], kind: str, arrays: dict[str, Any]) -> None:
    """A `.npy` file holds only the first."""
    if kind == "npy":
        np.save(file, next(iter(arrays.values())))
    elif kind == "npz":
        np.savez(file, **arrays)
    else:
        file.write(save({name: np.ascontiguousarray(array) for name, array in arrays.items()}))


def label_column(labels: Sequence[Any]) -> Column:
    return Column("label", "texts" if any(isinstance(one, list) for one in labels) else "text")


def _write_word2vec(file: IO[bytes], kind: str, names: list[str], vectors: np.ndarray) -> None:
    binary = (row.astype("<f4").tobytes() for row in vectors)
    rows = _as_text(vectors, " ") if kind == "text" else binary
    file.write(b"%d %d\n" % vectors.shape)
    file.writelines(b"%s %s\n" % (n.encode(), row) for n, row in zip(names, rows, strict=True))


def _name_lines(names: list[str], labels: list[Any] | None) -> Iterable[str]:
    """The projector wants a header if, and only if, there are several columns."""
    if labels is None:
        return map(_one_cell, names)
    texts = (", ".join(label) if isinstance(label, list) else label or "" for label in labels)
    return ["id\tlabel", *map("{}\t{}".format, map(_one_cell, names), map(_one_cell, texts))]


def word2vec_names(names: list[str]) -> list[str]:
    """Distinct names without blanks, as the word2vec formats need; others stay as they are."""
    taken, seen, result = set(names), set(), []
    for name in names:
        plain = chosen = re.sub(r"[ \t\r\n]", "_", name)
        number = 1
        while chosen in seen or (chosen != name and chosen in taken):
            number += 1
            chosen = f"{plain}#{number}"
        seen.add(chosen)
        result.append(chosen)
    return result


def _as_text(vectors: np.ndarray, separator: str) -> Iterator[bytes]:
    # Nine digits give back every float32.
    template = separator.join(["%.9g"] * vectors.shape[1]).encode()
    return (template % tuple(row.tolist()) for row in vectors)


def _one_cell(text: str) -> str:
    return re.sub(r"[\t\r\n]", " ", text)

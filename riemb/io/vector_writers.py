"""Writes named vectors for other tools: word2vec text and binary, `.npy`, CSV and projector TSV."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
from xopen import xopen

from riemb.io.lines import plain_name
from riemb.io.safe_files import check_free, written_aside
from riemb.io.spreadsheets import text_cell

FORMATS = ("text", "binary", "npy", "projector", "csv")
_BY_SUFFIX = {".bin": "binary", ".npy": "npy", ".tsv": "projector"}


def format_of(path: Path) -> str:
    return _BY_SUFFIX.get(plain_name(path).suffix.lower(), "text")


def write_vectors(
    path: Path,
    kind: str,
    names: list[str],
    vectors: np.ndarray,
    labels: list[str] | None,
    overwrite: bool,
) -> list[Path]:
    """Returns the files written: `npy` and `projector` keep the names in a second one."""
    stem = plain_name(path).stem
    beside = {"npy": f"{stem}.names.txt", "projector": f"{stem}.metadata.tsv"}.get(kind)
    paths = [path] if beside is None else [path, path.with_name(beside)]
    for target in paths:
        check_free(target, overwrite)
    compression: Any = path.suffix[1:].lower() if plain_name(path).name != path.name else None
    with ExitStack() as stack:
        first, *second = (stack.enter_context(written_aside(target)) for target in paths)
        with xopen(first, "wb", threads=0, format=compression) as file:
            if kind == "npy":
                np.save(file, vectors)
            elif kind == "csv":
                file.writelines(_csv_lines(names, vectors, labels))
            elif kind == "projector":
                file.writelines(row + b"\n" for row in _as_text(vectors, "\t"))
            else:
                rows = (
                    _as_text(vectors, " ")
                    if kind == "text"
                    else (row.astype("<f4").tobytes() for row in vectors)
                )
                file.write(b"%d %d\n" % vectors.shape)
                file.writelines(
                    b"%s %s\n" % (name.encode(), row) for name, row in zip(names, rows, strict=True)
                )
        for draft in second:
            lines: Iterable[str] = map(_one_cell, names)
            # The projector wants a header if, and only if, there are several columns.
            if labels is not None and kind == "projector":
                lines = [
                    "id\tlabel",
                    *(f"{n}\t{_one_cell(label)}" for n, label in zip(lines, labels, strict=True)),
                ]
            draft.write_text("".join(f"{line}\n" for line in lines), "utf-8", newline="\n")
    return paths


def _csv_lines(names: list[str], vectors: np.ndarray, labels: list[str] | None) -> Iterator[bytes]:
    columns = {"name": names} | ({} if labels is None else {"label": labels})
    numbers = (f"x{number}" for number in range(1, vectors.shape[1] + 1))
    # Without a byte order mark, Excel does not take the file for UTF-8.
    yield ",".join([*columns, *numbers]).encode("utf-8-sig") + b"\r\n"
    for *texts, row in zip(*columns.values(), _as_text(vectors, ","), strict=True):
        line = io.StringIO()
        csv.writer(line, quoting=csv.QUOTE_ALL).writerow(map(text_cell, texts))
        yield b"%s,%s\r\n" % (line.getvalue()[:-2].encode(), row)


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

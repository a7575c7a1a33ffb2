"""How a setting is declared, and the settings that say how a file is read."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

FILE_FORMATS = ("lines", "table", "json", "parquet", "fasttext", "wiki", "trec", "smart")

# (what a value must be, the test)
Rule = tuple[str, Callable[[Any], bool]]


def between(low: int, high: float = math.inf) -> Rule:
    wording = f"at least {low}" if high == math.inf else f"between {low} and {high}"
    return wording, lambda value: low <= value <= high


def one_of(*choices: str) -> Rule:
    return f"one of {', '.join(choices)}", lambda value: value in choices


def setting(default: Any, about: str, rule: Rule | None = None) -> Any:
    """A field that is part of a run's identity: another value makes another run."""
    return field(default=default, metadata={"about": about, "rule": rule, "in_identity": True})


def option(default: Any, about: str, rule: Rule | None = None) -> Any:
    """A field that is not."""
    return field(default=default, metadata={"about": about, "rule": rule, "in_identity": False})


@dataclass
class FileSettings:
    format: str = option(
        "auto", "how the file or folder is read", one_of("auto", *FILE_FORMATS, "files", "shards")
    )
    encoding: str | None = option(None, "null: UTF-8, or what a BOM says")
    separator: str | None = option(None, "between a table's cells: tab, or a character")
    header: str | None = option(None, "true, false, or the line of a table's header")
    quoted: bool | None = option(None, "whether a table's cells may be in quotes")
    quote: str | None = option(None, "the quotation marks of cells", one_of("double", "single"))
    sheet: str | None = option(None, "a workbook's; null: the one with the texts")
    text_column: str | None = option(
        None, "names or numbers, as title,abstract; null: title and text"
    )
    label_column: str | None = option(None, "null: the column named label")
    id_column: str | None = option(None, "null: id, _id, doc_id or the like")
    split_column: str | None = option(None, "null: the column named split")
    label_separator: str | None = option(
        None, "what stands between the labels in a cell, such as ;"
    )
    missing_label: str | None = option(None, "one more mark for no label, such as unknown")
    exact_labels: bool = option(
        False, "keep labels as typed: NA is a class, and letter case counts"
    )
    beir: bool = option(True, "false: read no title, and only id as the id")
    include: str | None = option(None, "a folder's files to read, as *.md,*.txt")
    exclude: str | None = option(None, "a folder's files to leave, as drafts/")

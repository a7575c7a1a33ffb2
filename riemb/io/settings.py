"""How a setting is declared, and the settings that say how a file is read."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

FILE_FORMATS: tuple[str, ...] = (
    "lines",
    "table",
    "json",
    "parquet",
    "fasttext",
    "wiki",
    "trec",
    "smart",
)
FILE_FORMATS += ("document", "mbox", "ris", "bibtex", "subtitles")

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


def stored_only(default: Any) -> Any:
    """A field that no key sets. Only riemb itself, as in a migration, gives it another value."""
    return field(default=default, metadata={"stored_only": True})


@dataclass
class FileSettings:
    format: str = option(
        "auto", "how the file or folder is read", one_of("auto", *FILE_FORMATS, "files", "shards")
    )
    encoding: str | None = option(
        None, "the text encoding; null: UTF-8, or what a byte order mark says"
    )
    separator: str | None = option(None, "a table's delimiter: tab, or a character")
    header: str | None = option(None, "whether a table has a header, or the header's line number")
    quoted: bool | None = option(None, "whether a table's cells may be in quotes")
    quote: str | None = option(None, "the quotation marks of cells", one_of("double", "single"))
    sheet: str | None = option(None, "the sheet of a workbook; null: the one with the texts")
    text_column: str | None = option(
        None, "one or more columns, as in title,abstract; null: title and text"
    )
    label_column: str | None = option(None, "the column of labels; null: the one named label")
    id_column: str | None = option(None, "the column of ids; null: id, _id, doc_id or similar")
    split_column: str | None = option(None, "the column of splits; null: the one named split")
    label_separator: str | None = option(
        None, "the separator of several labels in a cell, such as ;"
    )
    missing_label: str | None = option(None, "another value that means no label, such as unknown")
    exact_labels: bool = option(
        False, "keep labels as typed: NA and N/A are classes, and letter case counts"
    )
    beir: bool = stored_only(True)  # false reads no title, and only `id` as the id
    include: str | None = option(None, "the files of a folder to read, as in *.md,*.txt")
    exclude: str | None = option(None, "the files of a folder to skip, as in drafts/")

"""What is known of each document besides its text."""

import hashlib
import logging
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from riemb.errors import InputError, UnknownNameError
from riemb.text.labels import (
    Label,
    SingleClass,
    are_numbers,
    as_list,
    doubtful_classes,
    joining_mark,
    usual_spellings,
)
from riemb.text.source import Document, Source

logger = logging.getLogger(__name__)

_OPENING_CHARACTERS = 72
_HASHED_CHARACTERS = 1 << 20


@dataclass(frozen=True)
class Annotations:
    """One entry for each document row, or None for a column that the data did not have."""

    ids: list[str | None] | None = None
    labels: list[Any] | None = None  # each a `Label` or None; if one is a list, all are
    splits: list[str | None] | None = None
    openings: list[str | None] | None = None  # the first words, which an index of format 2 kept

    def columns(self) -> dict[str, list[Any]]:
        """The columns that the data had."""
        named = {column.name: getattr(self, column.name) for column in fields(self)}
        return {name: values for name, values in named.items() if values is not None}

    @property
    def has_label_lists(self) -> bool:
        return any(isinstance(label, list) for label in self.labels or ())

    def find(self, document: str) -> int:
        """The row with this id or, in data without ids, with this number."""
        if self.ids is None:
            if not document.isdecimal():
                raise InputError(f"the data had no ids, so give a row number, not {document!r}")
            return int(document)
        wanted = unicodedata.normalize("NFC", document)
        rows = [row for row, name in enumerate(self.ids) if name in (document, wanted)]
        if not rows:
            raise UnknownNameError(f"no document has the id {document!r}")
        if len(rows) > 1:
            raise InputError(f"the id {document!r} is on more than one row: {rows[:10]}")
        return rows[0]


class Annotator:
    """Collects the annotations of documents as they are read, and a hash of their texts."""

    def __init__(
        self,
        exact_labels: bool,
        earlier: Annotations | None = None,
        rows: int = 0,
        *,
        openings: bool = False,
    ) -> None:
        """`earlier` holds those of the first so many `rows`."""
        self.rows = self._earlier_rows = rows
        self._exact_labels, self._openings = exact_labels, openings
        self._columns = {name: list(v) for name, v in (earlier or Annotations()).columns().items()}
        self._shared: dict[str, str] = {}  # one copy of each label and split
        self._single: set[str] = set()  # the labels that are surely one class each
        self._digest = hashlib.sha256()

    @property
    def texts_hash(self) -> str:
        return self._digest.hexdigest()[:32]

    def add(self, document: Document) -> None:
        text, label, split, name, _ = document
        add_to_hash(self._digest, text)
        if self._openings:
            self._add("openings", opening(text))
        if name is not None:
            self._add("ids", name)
        if split is not None:
            self._add("splits", self._shared.setdefault(split, split))
        if isinstance(label, SingleClass):
            self._single.add(label := str(label))
        if label is not None:
            kept = [self._shared.setdefault(one, one) for one in as_list(label)]
            self._add("labels", kept[0] if isinstance(label, str) else kept)
        self.rows += 1

    def annotations(self, *, for_learning: bool = False) -> Annotations:
        """`for_learning` refuses a label that may be a class or a missing value."""
        columns = {name: v + [None] * (self.rows - len(v)) for name, v in self._columns.items()}
        if "labels" in columns and not self._exact_labels:
            labels = columns["labels"]
            has_blanks = None in labels
            labels[self._earlier_rows :] = _respelt(labels, self._earlier_rows, self._single)
            if for_learning and not has_blanks:
                _refuse_doubtful({one for label in labels for one in as_list(label)} - self._single)
            if all(label is None for label in labels):
                del columns["labels"]
        if Annotations(**columns).has_label_lists:
            columns["labels"] = [None if one is None else as_list(one) for one in columns["labels"]]
        return Annotations(**columns)

    def _add(self, name: str, value: Label) -> None:
        column = self._columns.setdefault(name, [])
        column += [None] * (self.rows - len(column)) + [value]


def annotations_of(source: Source) -> Annotations:
    annotator = Annotator(source.exact_labels)
    for document in source.read():
        annotator.add(document)
    return annotator.annotations()


def add_to_hash(digest: Any, text: str | Sequence[str]) -> None:
    """Without the blanks around it, and in pieces, since a whole corpus may be one line."""
    whole = text.lstrip() if isinstance(text, str) else " ".join(text)
    end = len(whole)
    while isinstance(text, str) and end and whole[end - 1].isspace():
        end -= 1
    for start in range(0, end, _HASHED_CHARACTERS):
        piece = whole[start : min(start + _HASHED_CHARACTERS, end)]
        digest.update(piece.encode(errors="surrogatepass"))
    digest.update(b"\0")


def _refuse_doubtful(classes: set[str]) -> None:
    if doubtful := doubtful_classes(classes):
        raise InputError(
            f"the label {doubtful[0]!r} may be a class, or may mark the rows that have no label. "
            f"If it marks those, set data.missing_label={doubtful[0]}. If it is a class, set "
            "data.exact_labels=true"
        )


def _respelt(labels: list[Label | None], first: int, single: set[str]) -> list[Label | None]:
    """The labels from the row `first` on, with one spelling for each class."""

    def split(label: Label | None, mark: str) -> Label | None:
        if not isinstance(label, str) or label in single or label in listed:
            return label
        return [part.strip() for part in label.split(mark) if part.strip()]

    has_blanks = None in labels
    listed = {one for label in labels[first:] if isinstance(label, list) for one in label}
    seen = {one for label in labels for one in as_list(label)} - single
    if mark := joining_mark(seen - listed, seen):
        logger.info(
            "Reading %r as a separator of labels; data.exact_labels=true keeps them whole", mark
        )
        labels = [*labels[:first], *(split(label, mark) for label in labels[first:])]
    counts = Counter(one for label in labels[first:] for one in as_list(label))
    usual = usual_spellings(counts, (one for label in labels[:first] for one in as_list(label)))
    if "NA" in counts and not has_blanks and are_numbers(counts.keys() - {"NA"}):
        usual["NA"] = None
    if changed := [label for label in counts if usual[label] != label]:
        shown = (
            f"{one!r} as {repr(usual[one]) if usual[one] else 'no label'}" for one in changed[:5]
        )
        logger.info("Reading %s; data.exact_labels=true keeps labels as typed", ", ".join(shown))

    def respelt(label: Label | None) -> Label | None:
        if not isinstance(label, list):
            return label and usual[label]
        kept = list(dict.fromkeys(filter(None, map(usual.get, label))))
        return kept if kept or not label else None

    return list(map(respelt, labels[first:]))


def opening(text: str | Sequence[str]) -> str:
    """A text's first words on one line, without characters that a terminal would obey."""
    start = text[:1000] if isinstance(text, str) else " ".join(text[:100])
    line = " ".join(start.split())
    if len(line) > _OPENING_CHARACTERS:
        line = line[:_OPENING_CHARACTERS].rsplit(" ", 1)[0] + "…"
    return line if line.isprintable() else "".join(filter(_is_shown, line))


def _is_shown(character: str) -> bool:
    return unicodedata.category(character) not in ("Cc", "Cs")


def check_distinct(ids: Sequence[str | None], kind: str, advice: str = "") -> None:
    repeated = [name for name, count in Counter(ids).items() if count > 1 and name is not None]
    if repeated:
        others = f", and so do {len(repeated) - 1} others" if repeated[1:] else ""
        raise InputError(f"the id {repeated[0]!r} belongs to more than one {kind}{others}{advice}")


def check_document_ids(ids: Sequence[str | None]) -> None:
    check_distinct(
        ids,
        "document",
        ". Name another column with data.id_column, or read no ids with data.id_column=none",
    )

"""Reads the records of mailboxes, bibliographies and subtitles, and a folder's file as a whole."""

import mailbox
from collections.abc import Callable, Iterator
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from riemb.errors import InputError
from riemb.io import document_files
from riemb.io.document_files import message_record, parsing, read_document
from riemb.io.lines import plain_name, read_lines
from riemb.io.records import Record

_LIBRARIES = ("bs4", "pypdf", "docx", "rispy", "pybtex", "pysubs2")


def read_mbox(path: Path, encoding: str | None) -> Iterator[Record]:
    if plain_name(path).name != path.name:
        raise InputError(f"{path} is a compressed mailbox; decompress it")
    with parsing(path, "a mailbox"), closing(mailbox.mbox(path, create=False)) as box:
        for number, key in enumerate(box.keys(), 1):
            yield f"{path}, message {number}", message_record(box.get_bytes(key), encoding)


def read_ris(path: Path, encoding: str | None) -> Iterator[Record]:
    with parsing(path, "RIS"):
        import rispy

        entries = rispy.loads("".join(read_lines(path, encoding)))
    for number, entry in enumerate(entries, 1):
        title = entry.pop("title", "") or entry.pop("primary_title", "")
        abstract = entry.pop("abstract", "") or entry.pop("notes_abstract", "")
        yield f"{path}, record {number}", {"title": title, "text": abstract, **entry}


def read_bibtex(path: Path, encoding: str | None) -> Iterator[Record]:
    with parsing(path, "BibTeX"):
        from pybtex.database import parse_string

        for key, entry in parse_string(
            "".join(read_lines(path, encoding)), "bibtex"
        ).entries.items():
            fields: dict[str, Any] = {n.lower(): _no_latex(v) for n, v in entry.fields.items()}
            for role, people in entry.persons.items():
                fields[role.lower()] = [_no_latex(str(person)) for person in people]
            fields["id"], fields["text"] = key, fields.pop("abstract", "")
            yield f"{path}, entry {key}", fields


def _no_latex(value: str) -> str:
    from latexcodec.codec import find_latex

    # A bare % in an abstract is no comment.
    escaped = value.replace("\\%", "%").replace("%", "\\%")
    return find_latex("ulatex").decode(escaped)[0].replace("{", "").replace("}", "")


def read_subtitles(path: Path, encoding: str | None) -> Iterator[Record]:
    with parsing(path, "a file of subtitles"):
        import pysubs2

        cues = pysubs2.SSAFile.from_string("".join(read_lines(path, encoding)))
    for number, cue in enumerate(cues, 1):
        yield f"{path}, cue {number}", {"text": cue.plaintext, "seconds": cue.start / 1000}


# By their `data.format`.
READERS: dict[str, Callable[[Path, str | None], Iterator[Record]]] = {
    "document": read_document,
    "mbox": read_mbox,
    "ris": read_ris,
    "bibtex": read_bibtex,
    "subtitles": read_subtitles,
}
SUFFIXES = {
    **dict.fromkeys(document_files.SUFFIXES, "document"),
    **{".mbox": "mbox", ".ris": "ris", ".bib": "bibtex"},
    **dict.fromkeys([".srt", ".vtt", ".ass"], "subtitles"),
}


def installed_libraries() -> list[str]:
    """What a folder's documents are depends on these."""
    return [name for name in _LIBRARIES if find_spec(name)]


def format_by_suffix(path: Path) -> str | None:
    return SUFFIXES.get(plain_name(path).suffix.lower())


def read_whole(path: Path, encoding: str | None) -> tuple[str, dict[str, Any]]:
    """A file as one document: its text, after any title, and its fields."""
    if kind := format_by_suffix(path):
        records = [record for _, record in READERS[kind](path, encoding)]
    elif plain_name(path).suffix.lower() in document_files.MARKDOWN_SUFFIXES:
        records = [document_files.with_front_matter("".join(read_lines(path, encoding)))]
    else:
        return "".join(read_lines(path, encoding)), {}
    parts = [record.pop(name, None) for record in records for name in ("title", "text")]
    text = "\n\n".join(part for part in parts if part and isinstance(part, str))
    return text, records[0] if len(records) == 1 else {}

"""Documents' fields, and the filters on them. Values are compared as text."""

import hashlib
import json
import unicodedata
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from riemb.errors import InputError
from riemb.search.database import Database
from riemb.text.labels import is_list
from riemb.text.source import Document

Where = Mapping[str, Any]


def notes_of(document: Document) -> str:
    """The document's fields, label and split, as JSON. An unknown type, such as a date, is text."""
    notes = document.fields or {}, document.label, document.split
    return json.dumps(notes, default=lambda v: v.tolist() if hasattr(v, "tolist") else str(v))


def searchable(notes: str) -> dict[str, Any]:
    fields, label, split = json.loads(notes)
    return {k: v for k, v in (("label", label), ("split", split)) if v is not None} | fields


def value_hashes(fields: Mapping[str, Any]) -> Iterator[int]:
    """One for each value, and for each item of a list."""
    for name, values in fields.items():
        for value in values if is_list(values) else [values]:
            value = value.item() if hasattr(value, "item") else value
            text = json.dumps(value) if value is None or isinstance(value, bool) else str(value)
            key = ascii((name, unicodedata.normalize("NFC", text.strip()))).encode()
            yield int.from_bytes(
                hashlib.blake2b(key, digest_size=8).digest(), "little", signed=True
            )


def matching_rows(database: Database, keys: np.ndarray, where: Where) -> np.ndarray:
    """A mask of the documents, whose keys these are, that have one of the values in each field."""
    if not isinstance(where, Mapping):
        raise InputError(f'where must be a dict such as {{"status": "open"}}, got {where!r:.60}')
    allowed, known = np.ones(len(keys), bool), database.fact("fields") or []
    for name, values in where.items():
        if name not in known:
            others = f"the fields are {', '.join(known)}" if known else "they have no fields"
            raise InputError(f"no document has the field {name!r}; {others}")
        hashes = value_hashes({name: values})
        found = database.where_in("SELECT document FROM field_values WHERE hash", hashes)
        allowed &= np.isin(keys, np.fromiter((key for (key,) in found), np.int64))
    return allowed

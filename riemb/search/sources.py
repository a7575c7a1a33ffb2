"""Where an index's documents came from, and which of them a sync may remove.

Each document belongs to one source: a file, a folder, a named data set, or a program's texts. A
sync removes only documents that its own source has lost.
"""

import hashlib
import json
import logging
import os
from collections import Counter, defaultdict
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from riemb.config.inputs import changed_keys, read_like
from riemb.config.settings import InputSettings, StoredInput, convert
from riemb.errors import InputError
from riemb.io.lines import plain_name
from riemb.search.changes import digest_of, repeated_id
from riemb.search.storage import Storage
from riemb.store.data_paths import recall_path, stored_input
from riemb.text.source import Document, Source

logger = logging.getLogger(__name__)

_SAMPLE_IDS = 1000


class Difference(NamedTuple):
    """Between an index and some data. The integers are documents' keys."""

    changed: list[tuple[int | None, Document]]  # a new document has no key
    found: list[int]  # those that the data has, changed or not
    lacking: dict[int, list[int]]  # the others, by their source's number


class Sources:
    """The first is the data that the index was made from."""

    def __init__(self, storage: Storage) -> None:
        self._storage, self.known = storage, storage.header().sources

    def number_of(self, data: InputSettings) -> int | None:
        for number, known in enumerate(self.known):
            if data.path is None or known.path is None:
                if (data.path, data.name) == (known.path, known.name):
                    return number
            elif _place(data.path) == (known.texts_hash or _place(recall_path(known) or "")):
                return number
        return None

    def first(self, given: InputSettings) -> InputSettings:
        """The index's own data, wherever it was last seen, with any keys that are `given`."""
        known = self.known[0]
        if known.path is None and known.name == "texts":
            raise InputError("this index was made from a program's texts; name the data to read")
        return replace(given, path=recall_path(known), name=known.name)

    def with_keys(self, data: InputSettings) -> InputSettings:
        """The data with the keys that it was read with before, or that fit it."""
        if data.path is None:
            return data
        number = self.number_of(data)
        earlier = self.known[number or 0]
        names = [plain_name(Path(path or "")) for path in (data.path, earlier.path)]
        is_folder = Path(data.path).expanduser().is_dir()
        has_moved = self._is_gone(earlier) and (is_folder or names[0].suffix == names[1].suffix)
        keys = changed_keys(earlier)
        if number is None and not has_moved and names[0].name != names[1].name:
            keys = {key: keys[key] for key in keys.keys() & {"include", "exclude"}}
        data = read_like(replace(data, **keys | changed_keys(data)), earlier)
        if is_folder and data.format == "auto" and not data.text_column and self._has_files(data):
            return replace(data, format="files")
        return data

    def _has_files(self, data: InputSettings) -> bool:
        """Whether the index has this folder's files as documents, so that it must stay that way."""
        folder = Path(data.path or "").expanduser()
        names = [name for _, name, _, _ in self._storage.digests() if name is not None]
        sample = names[:: 1 + len(names) // _SAMPLE_IDS]
        return any(os.path.isfile(folder / name) for name in sample)  # noqa: PTH113

    def remember(self, data: InputSettings, number: int | None = None) -> int:
        """Record the data and its keys as this source, or as its own. Gives the number."""
        number = self.number_of(data) if number is None else number
        if number is None:
            number = len(self.known)
        elif data.path and self.number_of(data) == number:
            data = replace(data, path=self.known[number].path)  # as the user first typed it
            self.known[number] = replace(
                convert(data, StoredInput), texts_hash=self.known[number].texts_hash
            )
            return self._stored(number)
        self.known[number : number + 1] = [source_record(data)]
        return self._stored(number)

    def compare(self, source: Source, number: int | None) -> Difference:
        """A document is known by its id or, if it has none, by its content."""
        stored = defaultdict(list)
        rows = self._storage.digests()
        for key, name, digest, owner in sorted(rows, key=lambda row: row[3] != number):
            stored[digest if name is None else name].append((key, digest, owner))
        difference, seen, has_text = Difference([], [], defaultdict(list)), set(), False
        for document in source.read():
            if document.id is not None and document.id in seen:
                raise repeated_id(document.id)
            seen.add(document.id)
            text, digest = digest_of(document)
            has_text = has_text or bool(text.strip())
            same = stored.get(digest if document.id is None else document.id)
            stored_key, earlier, _ = same.pop(0) if same else (None, None, None)
            if stored_key is not None:
                difference.found.append(stored_key)
            if digest != earlier:
                difference.changed.append((stored_key, document))
        if not has_text:
            raise InputError(f"{source.origin} is empty, and a sync would remove every document")
        for key, _, owner in (row for rows in stored.values() for row in rows):
            difference.lacking[owner].append(key)
        return difference

    def settle(
        self, data: InputSettings, source: Source, difference: Difference, remove_missing: bool
    ) -> tuple[int, list[int]]:
        """Make the data a source of the index. Gives its number, and the documents to remove."""
        number = self.number_of(data)
        is_new = number is None
        lost = [] if number is None else difference.lacking[number]
        if number is None and (number := self._continued(difference)) is not None:
            earlier = self.known[number]
            if self._is_gone(earlier):
                lost = difference.lacking[number]
            elif difference.lacking[number]:  # what only the earlier data has stays its own
                self.known.append(earlier)
                self._storage.assign_source(difference.lacking[number], len(self.known) - 1)
        others = [key for keys in difference.lacking.values() for key in keys]
        removed = others if remove_missing else self._really_lost(lost, source, difference)
        if is_new and not remove_missing and len(others) > len(lost):
            logger.warning(
                "%s documents came from other data than %s, so they stay; remove_missing=true "
                "removes them",
                *(f"{len(others) - len(lost):,}", source.origin),
            )
        number = self.remember(data, number)
        self._storage.assign_source(difference.found, number)
        return number, removed

    def _continued(self, difference: Difference) -> int | None:
        """The source, if any, of whose documents the data has at least half."""
        rows = self._storage.described(difference.found)
        for number, count in Counter(number for *_, number in rows).most_common():
            if count >= len(difference.lacking[number]):
                return number
        return None

    def _really_lost(self, lost: list[int], source: Source, difference: Difference) -> list[int]:
        """Without those that are only out of reach. It refuses to remove most of the index."""
        removed, unreachable, vanished, rewritten = [], [], 0, 0
        excluded_paths, unreachable_paths = set(source.excluded), set(source.unreachable)
        for key, name, notes, _ in self._storage.described(lost):
            path = str(json.loads(notes)[0].get("path", ""))
            if above := _lies_in(path, unreachable_paths):
                unreachable.append(above)
                continue
            removed.append(key)
            if not _lies_in(path, excluded_paths):
                vanished, rewritten = vanished + 1, rewritten + (name is None)
        if unreachable:
            logger.warning(
                "%s documents stay, because their files are out of reach, such as %s in %s",
                *(f"{len(unreachable):,}", unreachable[0], source.origin),
            )
        # A document without an id that was edited shows as one lost and one new.
        vanished -= min(rewritten, sum(key is None for key, _ in difference.changed))
        total = len(difference.found) + sum(map(len, difference.lacking.values()))
        if 2 * vanished > total:
            raise InputError(
                f"{source.origin} lacks {vanished:,} of the index's {total:,} documents. Nothing "
                "was changed; if they are really gone, set remove_missing=true"
            )
        return removed

    def _is_gone(self, known: StoredInput) -> bool:
        where = recall_path(known)
        if where is None:
            return False
        is_there = Path(where).expanduser().exists()
        return not is_there or known.texts_hash not in ("", _place(where))

    def _stored(self, number: int) -> int:
        self._storage.write_header(replace(self._storage.header(), sources=self.known))
        return number


def source_record(data: InputSettings) -> StoredInput:
    """A hash of its whole path tells it from another file that was typed the same."""
    return stored_input(data, _place(data.path) if data.path else "")


def _place(path: str) -> str:
    return hashlib.sha256(os.fsencode(Path(path).expanduser().resolve())).hexdigest()[:32]


def _lies_in(path: str, places: set[str]) -> str | None:
    """The one of these files and folders that is the path, or holds it."""
    parts = path.split("/")
    above = ("/".join(parts[:depth]) for depth in range(1, len(parts) + 1))
    return next((place for place in above if place in places), None)

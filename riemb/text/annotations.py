"""What is known of each document besides its text."""

import unicodedata
from dataclasses import dataclass, fields

from riemb.errors import InputError, UnknownNameError


@dataclass(frozen=True)
class Annotations:
    """One entry for each document row, or None for a column that the data did not have."""

    ids: list[str | None] | None = None
    labels: list[str | None] | None = None
    splits: list[str | None] | None = None

    def columns(self) -> dict[str, list[str | None]]:
        """The columns that the data had."""
        named = {column.name: getattr(self, column.name) for column in fields(self)}
        return {name: values for name, values in named.items() if values is not None}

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

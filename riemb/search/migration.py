"""Brings an index of format 4 up to format 5, before it is changed or saved.

Format 4 numbered terms as they first appeared, which spelt out the texts. It listed only hashes of
the fields' values, and did not say which source a document came from.
"""

import numpy as np

from riemb.search.database import TABLES, Database
from riemb.search.fields import write_fields
from riemb.search.postings import count_terms
from riemb.search.stored_passages import BAG
from riemb.store.migration import FORMAT


def upgrade(database: Database) -> None:
    """Within a change."""
    if database.format == FORMAT:
        return
    _renumber_terms(database)
    database.execute("ALTER TABLE documents ADD COLUMN source INTEGER DEFAULT 0")
    database.execute("DROP TABLE field_values")
    database.execute("DELETE FROM facts WHERE name = 'fields'")
    database.execute(f"CREATE TABLE fields {TABLES['fields']}")
    for key, notes in database.execute("SELECT key, notes FROM documents").fetchall():
        write_fields(database, key, notes)
    database.execute(f"PRAGMA user_version = {FORMAT}")


def _renumber_terms(database: Database) -> None:
    terms = database.execute("SELECT * FROM terms").fetchall()
    postings = database.execute("SELECT * FROM postings").fetchall()
    passages = database.execute("SELECT * FROM passages").fetchall()
    # Emptying a table also overwrites its pages, in which the rows lay in the order of the texts.
    for table in "terms", "postings", "passages":
        database.execute(f"DELETE FROM {table}")
    renumbered = np.zeros(1 + max((number for number, _, _ in terms), default=0), np.int64)
    counts = np.array([count for _, _, count in terms], np.int64)
    numbers = count_terms(database, [term for _, term, _ in terms], counts)
    renumbered[[number for number, _, _ in terms]] = numbers

    def new_key(key: int) -> int:
        block, term = divmod(key, 1 << 32)
        return block << 32 | int(renumbered[term])

    def new_bag(blob: bytes) -> bytes:
        bag = np.frombuffer(blob, BAG).copy()
        bag["term"] = renumbered[bag["term"]]
        return bag[bag["term"].argsort()].tobytes()

    rows = sorted((new_key(key), entries) for key, entries in postings)
    database.execute_many("INSERT INTO postings VALUES (?, ?)", rows)
    bags = ((*place, new_bag(bag)) for *place, bag in passages)
    database.execute_many("INSERT INTO passages VALUES (?, ?, ?, ?, ?)", bags)

"""`where`: which documents have a value, a value in a range, or one that fits a pattern."""

import fnmatch
import logging
import math
import os
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from datetime import date
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from riemb.errors import InputError
from riemb.io.headers import fold_name, listed
from riemb.search.fields import plain_value
from riemb.search.storage import Storage
from riemb.text.labels import is_list

logger = logging.getLogger(__name__)

Where = Mapping[str, Any]

_DATE = r"\d{4}-\d\d(?:-\d\d(?:[ t][\d:]+)?)?"
_BOUND = rf"{_DATE}|-?\d+(?:\.\d+)?(?:e[+-]?\d+)?"
_BETWEEN = re.compile(rf"({_BOUND})? *\.\. *({_BOUND})?")
_COMPARISON = re.compile(rf"([<>]=?) *({_BOUND})")
_OTHER_OPERATOR = re.compile(r"[<>!~=^]|\$[a-z]")
_USAGE = (
    "give a value, a list of values, a pattern such as 'docs/*.md', or a range of numbers or ISO "
    "dates such as '100..500' or '>2024-06-01'"
)
_EXAMPLES = 8


class _Bound(NamedTuple):
    operator: str  # <, <=, > or >=
    limit: str

    def holds(self, value: str) -> bool | None:
        """None for a value that cannot be compared with the limit."""
        if re.match(_DATE, value) and re.fullmatch(rf"{_DATE}|\d{{4}}", self.limit):
            # A day stands for all its times, and a year for all its days.
            start = value[: len(self.limit)]
            difference: float = (start > self.limit) - (start < self.limit)
        else:
            difference = _number(value) - _number(self.limit)
        if math.isnan(difference):
            return None
        if difference == 0:
            return self.operator.endswith("=")
        return (difference > 0) == self.operator.startswith(">")


def matching_keys(storage: Storage, keys: np.ndarray, where: Where) -> np.ndarray:
    """A mask of the documents, whose keys these are, that fit every field's condition."""
    if not isinstance(where, Mapping):
        raise InputError(f'where must be a dict such as {{"status": "open"}}, got {where!r:.60}')
    allowed = np.ones(len(keys), bool)
    for name, values in _conditions(where, ""):
        allowed &= np.isin(keys, np.array(_matches(storage, name, values), np.int64))
    return allowed


def _conditions(where: Where, outer: str) -> Iterator[tuple[str, list[str]]]:
    for key, given in where.items():
        if isinstance(given, Mapping):
            yield from _conditions(given, f"{outer}{key}.")
            continue
        values = list(given) if is_list(given) else [given]
        for value in values:
            is_plain = isinstance(value, str | Number | date | os.PathLike | np.generic | None)
            if not is_plain:
                raise InputError(f"where cannot compare {key!r} with {value!r:.60}; {_USAGE}")
        yield f"{outer}{key}", list(map(plain_value, values))


def _matches(storage: Storage, name: str, wanted: list[str]) -> list[int]:
    """A value that some document has is taken as it is, even if it looks like a pattern."""
    exact = storage.field_values(name, wanted)
    if {value for value, _ in exact} >= set(wanted):
        return [key for _, key in exact]
    pairs = _all_pairs(storage, name)
    counts = Counter(value for value, _ in pairs)
    chosen = counts.keys() & wanted
    examples = listed([value for value, _ in counts.most_common(_EXAMPLES)])
    others = [value for value in dict.fromkeys(wanted) if value not in counts]
    for shown, fits in _tests(name, others):
        verdicts = {value: fits(value) for value in counts}
        unread = [value for value, fit in verdicts.items() if fit is None]
        if len(unread) == len(counts):
            raise InputError(
                f"{name}={shown} needs numbers or ISO dates to compare, and that field has values "
                f"such as {examples}"
            )
        if unread := [value for value in unread if value not in ("", "null")]:
            logger.warning("%s=%s leaves out values such as %r", name, shown, unread[0])
        found = {value for value, fit in verdicts.items() if fit}
        # The command line gives a list both whole and as its parts.
        if not found and not ("," in shown and len(wanted) > 1):
            logger.warning("No document has %s=%s; its values include %s", name, shown, examples)
        chosen |= found
    return [key for value, key in pairs if value in chosen]


def _all_pairs(storage: Storage, name: str) -> list[tuple[str, int]]:
    if pairs := storage.field_values(name, None):
        return pairs
    names = storage.field_names()
    if same := [other for other in names if fold_name(other) == fold_name(name)]:
        return storage.field_values(same[0], None)
    ids = [(value, key) for key, value in storage.ids().items() if value is not None]
    if name == "id" and ids:
        return [(plain_value(value), key) for value, key in ids]
    if name.startswith("$") or name.rpartition(".")[0] in names or "__" in name:
        raise InputError(f"where has no such field or operator as {name!r}; {_USAGE}")
    names += ["id"] if ids else []
    others = f"the fields are {', '.join(names)}" if names else "they have no fields"
    raise InputError(f"no document has the field {name!r}; {others}")


def _tests(name: str, values: list[str]) -> Iterator[tuple[str, Callable[[str], bool | None]]]:
    """A lower and an upper bound together make one range, unless it would be empty."""
    ranges: dict[str, list[_Bound]] = {}
    for value in values:
        if compared := _COMPARISON.fullmatch(value):
            ranges[value] = [_Bound(*compared.groups())]
        elif (between := _BETWEEN.fullmatch(value)) and any(between.groups()):
            ends = zip((">=", "<="), between.groups(), strict=True)
            ranges[value] = [_Bound(operator, limit) for operator, limit in ends if limit]
        elif _OTHER_OPERATOR.match(value) and not ("," in value and len(values) > 1):
            raise InputError(f"where has no operator for {name}={value}; {_USAGE}")
        else:
            pattern = value.replace("**/", "*") + ("*" if value.endswith("/") else "")
            yield value, _like(pattern)
    one_sided = sorted(bounds[0] for bounds in ranges.values() if len(bounds) == 1)
    if len(ranges) == len(one_sided) == 2:
        upper, lower = one_sided
        if upper.operator[0] != lower.operator[0] and upper.holds(lower.limit):
            ranges = {",".join(ranges): [lower, upper]}
    for shown, bounds in ranges.items():
        yield shown, _within(bounds)


def _like(pattern: str) -> Callable[[str], bool]:
    return lambda value: fnmatch.fnmatchcase(value, pattern)


def _within(bounds: list[_Bound]) -> Callable[[str], bool | None]:
    def fits(value: str) -> bool | None:
        verdicts = [bound.holds(value) for bound in bounds]
        return None if None in verdicts else all(verdicts)

    return fits


def _number(text: str) -> float:
    with suppress(ValueError):
        return float(text)
    return math.nan

"""Cells that a spreadsheet leaves as they are."""

import re

# What a spreadsheet would run as a formula, or turn into a number, a date or a truth value.
_CONVERTED = re.compile(
    r"\s*([=+\-@]|[.$(]?\d[\d\s.,:/%)e+-]*$|(true|false)\s*$"
    r"|\d*[ -]?(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ -]?\d+\s*$)",
    re.IGNORECASE,
)
# A spreadsheet shows such a number exactly as it was written.
_WHOLE_NUMBER = re.compile(r"0|[1-9][0-9]{0,10}")
_FORMULA = re.compile(r"\s*[=+\-@]\s*\S")
_SIGNED_NUMBER = re.compile(r"\s*[+-][\d.,]+(e[+-]?\d+)?%?\s*", re.IGNORECASE)


def no_formula(text: str) -> str:
    """The text, behind an apostrophe if it would run as a formula."""
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


def text_cell(text: str) -> str:
    """The text, behind an apostrophe if it would not stay text."""
    return f"'{text}" if _CONVERTED.match(text) and not _WHOLE_NUMBER.fullmatch(text) else text


def without_guard(cell: str) -> str:
    """The text that `text_cell` or `no_formula` was given."""
    return cell[1:] if cell.startswith("'") and text_cell(cell[1:]) == cell else cell

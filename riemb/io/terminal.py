"""Text that a terminal shows, and does not obey."""

import re

# Control codes, line separators, and the marks that reorder the text around them.
_OBEYED = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """With each such character spelt as in Python: \\n, \\x1b."""
    return _OBEYED.sub(lambda found: ascii(found[0])[1:-1], text)


def printable_lines(text: str) -> str:
    """The same, but line breaks stay."""
    return "\n".join(map(printable, text.split("\n")))

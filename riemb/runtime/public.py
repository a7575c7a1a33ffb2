"""riemb's version, and the public names of its classes."""

from typing import TypeVar

__version__ = "0.2.0"

Class = TypeVar("Class", bound=type)


def public(kind: Class) -> Class:
    """For a class that `riemb` exports, so that no pickle names the file that defines it."""
    kind.__module__ = "riemb"
    return kind

"""Says which extra to install, when a library of one is missing."""

from collections.abc import Iterator
from contextlib import contextmanager

from riemb.errors import MissingLibraryError


@contextmanager
def needing(extra: str, purpose: str) -> Iterator[None]:
    """Around the import of an optional library."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingLibraryError(
            f"{purpose} needs the library {error.name}; install it with: pip install "
            f"'riemb[{extra}]'"
        ) from None

"""Compiles a function with numba, and keeps it in numba's cache on disk if that can be used."""

import logging
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit

logger = logging.getLogger(__name__)


def compiled(function: Callable[..., Any], **options: Any) -> Any:
    """It runs without the GIL."""
    kernel = njit(nogil=True, error_model="numpy", no_cfunc_wrapper=True, **options)(function)
    with suppress(RuntimeError):  # no folder can be written, so it is compiled on every start
        kernel.enable_caching()
    cache = kernel._cache
    load, save = cache.load_overload, cache.save_overload

    def load_or_forget(*arguments: Any) -> Any:
        try:
            return load(*arguments)
        except Exception as error:  # a damaged pickle may raise anything
            logger.warning("Compiling again, as numba's cache cannot be read: %r", error)
            with suppress(OSError):
                cache.flush()
            return None

    def save_if_possible(*arguments: Any) -> None:
        with suppress(Exception):
            save(*arguments)

    cache.load_overload, cache.save_overload = load_or_forget, save_if_possible
    return kernel

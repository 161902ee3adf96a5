"""Compiles the loops that run for every message."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

_FAST_SUMS = {"reassoc", "contract", "arcp", "nsz"}
"""Lets sums use vector instructions, while NaN and infinity keep their meaning."""


def compiled(function: F) -> F:
    """Numba's `njit`, with the machine code kept on disk wherever a folder is writable.

    The cache notices changes only in the function's own file, so a compiled function should call
    no compiled function, and read no constant, of another module.
    """
    dispatcher: Any = numba.njit(function, fastmath=_FAST_SUMS, error_model="numpy")
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    fast: F = dispatcher
    return fast


def inner(function: F) -> F:
    """For a function that only compiled ones call. It is quicker to compile, having no way in."""
    options: Any = register_jitable(fastmath=_FAST_SUMS, error_model="numpy")
    part: F = options(function)
    return part

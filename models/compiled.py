"""Compiles the loops that run for every message."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from functools import cache
from importlib.resources import files
from typing import Any, TypeVar
from zlib import crc32

import numba
import numpy as np
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

_FAST_SUMS = {"reassoc", "contract", "arcp", "nsz"}
"""Lets sums use vector instructions, while NaN and infinity keep their meaning."""


def compiled(function: F) -> F:
    """Numba's `njit`, with the machine code kept on disk wherever a folder is writable.

    Numba notices an edit only in the function's own file. It names the cached code after the
    function, so the name gets a checksum of the whole folder, from which a loop may call anything.
    """
    function.__qualname__ += f"_{_checksum(function.__module__.rpartition('.')[0]):08x}"
    dispatcher: Any = numba.njit(function, fastmath=_FAST_SUMS, error_model="numpy")
    with suppress(RuntimeError):
        dispatcher.enable_caching()
    fast: F = dispatcher
    return fast


def inner(function: F) -> F:
    """A function that compiled ones may call. Called from Python, it runs as Python."""
    options: Any = register_jitable(fastmath=_FAST_SUMS, error_model="numpy", forceinline=True)
    part: F = options(function)
    return part


def records_of(values: list[Any], kind: np.dtype[Any]) -> Any:
    """From numbers laid end to end, which is far quicker than from tuples. None becomes NaN."""
    return np.frombuffer(np.fromiter(values, np.float64, len(values)), kind)


def as_record(constants: Any) -> Any:
    """A dataclass's numbers as an array of one record, whose fields a compiled loop can name."""
    numbers = {name: v for name, v in asdict(constants).items() if isinstance(v, int | float)}
    return np.array([tuple(numbers.values())], [(name, "f8") for name in numbers])


@cache
def _checksum(package: str) -> int:
    sources = sorted((each for each in files(package).iterdir() if each.is_file()), key=str)
    return crc32(b"".join(each.read_bytes() for each in sources))

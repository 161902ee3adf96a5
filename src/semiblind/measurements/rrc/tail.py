"""Reads a file that another program is still writing, and may start afresh."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from semiblind.errors import UserError

PIECE_BYTES = 1024 * 1024

_WITNESS_BYTES = 256


class Piece(NamedTuple):
    """The next bytes, or none if there are none yet."""

    data: bytes
    is_first: bool = False
    """They begin a file. What came before was cut off, or replaced."""
    is_old: bool = False
    """They were there before we looked."""


def tail(path: Path) -> Iterator[Piece]:
    """Never waits and never ends. The file need not exist yet."""
    is_first_look = True
    while True:
        try:
            if path.exists() and not path.is_file():
                raise UserError(f"cannot follow {path}: expected a file, not a folder or a pipe")
            with path.open("rb", buffering=0) as file:
                old_bytes = os.fstat(file.fileno()).st_size if is_first_look else 0
                yield from _until_replaced(path, file, old_bytes)
        except FileNotFoundError:
            yield Piece(b"")
        except OSError as error:
            raise UserError(f"cannot follow {path}: {error.strerror}") from error
        is_first_look = False


def _until_replaced(path: Path, file: BinaryIO, old_bytes: int) -> Iterator[Piece]:
    # A file that was emptied may have grown past our place again, so its size proves nothing.
    start = end = b""
    place = 0
    while _holds(file, 0, start) and _holds(file, place - len(end), end):
        is_old = place < old_bytes
        data = file.read(min(PIECE_BYTES, old_bytes - place) if is_old else PIECE_BYTES)
        if not data and not os.path.samestat(path.stat(), os.fstat(file.fileno())):
            return
        start = (start + data[:_WITNESS_BYTES])[:_WITNESS_BYTES]
        end = (end + data[-_WITNESS_BYTES:])[-_WITNESS_BYTES:]
        yield Piece(data, place == 0 and bool(data), is_old)
        place += len(data)


def _holds(file: BinaryIO, place: int, data: bytes) -> bool:
    file.seek(place)
    return file.read(len(data)) == data

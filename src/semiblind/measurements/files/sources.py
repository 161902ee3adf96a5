"""Users' paths as unpacked files of a known size. Content names a format, never the suffix."""

import gzip
import io
import os
import warnings
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any, BinaryIO, cast

from semiblind.errors import UserError

MAX_FILE_BYTES = 512 * 2**20
"""After unpacking. The tables in a zip count together."""
MAX_LINES = 20_000_000
MAX_ZIP_FILES = 2000

_BLOCK_BYTES = 2**20
_GZIP, ZIP = b"\x1f\x8b", b"PK\x03\x04"


@dataclass(frozen=True)
class Source:
    """A file, or one of those in a zip."""

    name: str
    open_packed: Callable[[], BinaryIO]
    in_zip: bool = False

    @contextmanager
    def open(self) -> Iterator[BinaryIO]:
        """Its bytes, through gzip if it is packed with that."""
        with self.open_packed() as file:
            is_gzip = file.read(2) == _GZIP
            file.seek(0)
            yield cast(BinaryIO, gzip.GzipFile(fileobj=file)) if is_gzip else file

    def head(self) -> bytes:
        """The first MiB."""
        with intact(self.name), self.open() as file:
            return file.read(_BLOCK_BYTES)

    def measure(self) -> tuple[int, int]:
        """Bytes and lines. Refuses a file that is too large or damaged, without holding it."""
        size = feeds = returns = 0
        with intact(self.name), self.open() as file:
            while block := file.read(_BLOCK_BYTES):
                size += len(block)
                feeds, returns = feeds + block.count(b"\n"), returns + block.count(b"\r")
                check_size(self.name, size)
                if max(feeds, returns) > MAX_LINES:
                    raise UserError(f"{self.name} has more than {MAX_LINES:,} lines; split it")
        return size, max(feeds, returns)

    def content(self) -> bytes:
        self.measure()
        with self.open() as file:
            return file.read()


def open_sources(data: Any) -> list[Source]:
    """From a path or several, in order, with a zip's files in the order that it holds them."""
    given = data if isinstance(data, list | tuple) else [data]
    if not all(isinstance(path, str | os.PathLike) for path in given):
        kind = type(data).__name__
        raise UserError(f"expected a path, a list of paths or a DataFrame, not {kind}")
    if not (paths := [Path(path).expanduser() for path in given]):
        raise UserError("no file was given")
    seen: set[Path] = set()
    for path in paths:
        if path.resolve() in seen:
            raise UserError(f"{path} is given twice")
        seen.add(path.resolve())
    return [member for path in paths for member in _members(_source(path))]


def check_size(name: str, size_bytes: int) -> None:
    if size_bytes > MAX_FILE_BYTES:
        raise UserError(f"{name} holds more than {MAX_FILE_BYTES / 2**20:g} MiB; split it")


@contextmanager
def intact(name: str) -> Iterator[None]:
    """The unpacking libraries raise errors of any type at damage, and warn about styling."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (UserError, MemoryError):
        raise
    except Exception as error:
        raise UserError(
            f"{name} is damaged or cut short, or protected by a password ({error})"
        ) from error


def _source(path: Path) -> Source:
    try:
        with path.open("rb") as file:
            if file.seekable():
                return Source(str(path), lambda: path.open("rb"))
            piped = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error
    check_size(str(path), len(piped))
    return Source(str(path), partial(io.BytesIO, piped))


def _members(source: Source) -> list[Source]:
    if not source.head().startswith(ZIP):
        return [source]
    with intact(source.name):
        archive = zipfile.ZipFile(io.BytesIO(source.content()))
    if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
        return [source]
    # macOS adds a hidden twin of each file.
    files = [
        f for f in archive.filelist if f.file_size and PurePosixPath(f.filename).name[0] != "."
    ]
    if not 1 <= len(files) <= MAX_ZIP_FILES:
        raise UserError(f"{source.name} has {len(files):,} files; expected 1 to {MAX_ZIP_FILES:,}")
    members, size = [], 0
    for file in files:
        opener = cast(Callable[[], BinaryIO], partial(archive.open, file))
        members.append(Source(f"{source.name}/{file.filename}", opener, in_zip=True))
        size += members[-1].measure()[0]
        check_size(source.name, size)
    return members

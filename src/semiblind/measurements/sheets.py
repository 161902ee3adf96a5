"""A file as sheets of text cells. Its content names its format, whatever its suffix says."""

import csv
import gzip
import io
import re
import warnings
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import openpyxl
import webencodings
import xlrd

from semiblind.errors import UserError

MAX_FILE_BYTES = 512 * 2**20
"""After unpacking."""

SEPARATORS = ",;\t| "
FORMATS = "CSV, TSV, gzip of either, xls or xlsx"

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")

Row = tuple[int, list[str]]
"""The number that an editor shows beside a row, and its cells."""


@dataclass(frozen=True)
class Sheet:
    """A workbook's sheet, or a text file as split at one of the separators."""

    name: str | None
    """None for a text file."""
    rows: Callable[[int], Iterator[Row]]
    """Gives the rows after this number."""


def open_sheets(path: Path) -> list[Sheet]:
    content = _content(path)
    with _intact(path):
        kind = xlrd.inspect_format(content=content)
    if kind == "xls":
        with _intact(path):
            book = xlrd.open_workbook(file_contents=content, logfile=io.StringIO())
        return [Sheet(sheet.name, partial(_xls_rows, sheet)) for sheet in book.sheets()]
    if kind == "xlsx":
        with _intact(path):
            _check_size(
                path, sum(m.file_size for m in zipfile.ZipFile(io.BytesIO(content)).filelist)
            )
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
        return [Sheet(sheet.title, partial(_xlsx_rows, path, sheet)) for sheet in book.worksheets]
    if kind is not None:
        raise UserError(f"{path} is in {kind} format; expected {FORMATS}")
    text, _ = webencodings.decode(content, "utf-8")
    if "\0" in text:
        raise UserError(f"{path} is not a table that can be read; expected {FORMATS}, in UTF-8")
    return [Sheet(None, partial(_text_rows, path, text, separator)) for separator in SEPARATORS]


def _content(path: Path) -> bytes:
    try:
        _check_size(path, path.stat().st_size)
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            content = stream.read(MAX_FILE_BYTES + 1)
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise UserError(f"{path} is damaged or cut short ({error})") from error
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from error
    _check_size(path, len(content))
    if not content:
        raise UserError(f"{path} is empty")
    return content


def _check_size(path: Path, size_bytes: int) -> None:
    if size_bytes > MAX_FILE_BYTES:
        raise UserError(f"{path} holds more than {MAX_FILE_BYTES / 2**20:g} MiB; split it")


@contextmanager
def _intact(path: Path) -> Iterator[None]:
    """The workbook libraries raise errors of any type at damage, and warn about styling."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except UserError:
        raise
    except Exception as error:
        raise UserError(
            f"{path} is damaged, cut short or protected by a password ({error})"
        ) from error


def _text_rows(path: Path, text: str, separator: str, after: int) -> Iterator[Row]:
    lines = (line.group() for line in _LINE.finditer(text))
    for _ in range(after):
        next(lines)
    # A title may hold any quotes. Below the header, a stray one would swallow rows.
    strict = after > 0
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)
    last = after
    try:
        for cells in reader:
            last = after + reader.line_num
            yield last, cells
    except csv.Error as error:
        if strict:
            raise UserError(
                f"{path}, row {last + 1}: a quotation mark is unpaired or a cell too long ({error})"
            ) from error


def _xls_rows(sheet: Any, after: int) -> Iterator[Row]:
    for index in range(after, sheet.nrows):
        yield index + 1, [_xls_text(cell, sheet.book.datemode) for cell in sheet.row(index)]


def _xls_text(cell: Any, datemode: int) -> str:
    """xls stores errors, truth values and dates as numbers, which they must not pass for."""
    if cell.ctype == xlrd.XL_CELL_ERROR:
        return str(xlrd.error_text_from_code.get(cell.value, "#ERROR"))
    if cell.ctype == xlrd.XL_CELL_BOOLEAN:
        return str(bool(cell.value))
    if cell.ctype == xlrd.XL_CELL_DATE and 0 <= cell.value < 1e6:
        return str(xlrd.xldate_as_datetime(cell.value, datemode))
    return _text(cell.value)


def _xlsx_rows(path: Path, sheet: Any, after: int) -> Iterator[Row]:
    # Some programs state a wrong size, and openpyxl would stop there.
    sheet.reset_dimensions()
    rows = enumerate(sheet.iter_rows(min_row=after + 1, values_only=True), after + 1)
    while True:
        with _intact(path):
            row = next(rows, None)
        if row is None:
            return
        yield row[0], [_text(value) for value in row[1]]


def _text(value: object) -> str:
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return "" if value is None else str(value)

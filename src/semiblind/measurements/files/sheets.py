"""A file as sheets of text cells.

pandas' readers would fill a short row, and turn #DIV/0! into an empty cell, without a word.
"""

import csv
import io
import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import webencodings
import xlrd

from semiblind.errors import UserError
from semiblind.measurements.files.notation import as_text
from semiblind.measurements.files.sources import Source, check_size, intact

MAX_ROW_CHARS = 2**20
SEPARATORS = ",;\t| "
FORMATS = "CSV, TSV, xls or xlsx, or gzip or zip of these"

Row = tuple[int, list[str]]
"""The number that an editor shows beside a row, and its cells."""


class NoTableError(UserError):
    """The file holds something else than measurements, as a README in a zip does."""


class EmptyError(NoTableError):
    """It has no rows, as the file of a cell that served nobody."""


@dataclass(frozen=True)
class Sheet:
    """A workbook's sheet, or a text file as split at one of the separators."""

    name: str | None
    """None for a text file."""
    rows: Callable[[int], Iterator[Row]]
    """Gives the rows after this number."""
    lines: int = 0
    """How many, if that is known beforehand."""


def open_sheets(source: Source) -> list[Sheet]:
    head = source.head()
    if head.startswith((xlrd.XLS_SIGNATURE, xlrd.ZIP_SIGNATURE)):
        with intact(source.name):
            return _workbook(source.name, source.content())
    _, lines = source.measure()
    text, encoding = webencodings.decode(head, "utf-8")
    if "\0" in text:
        raise NoTableError(
            f"{source.name} is not a table that can be read; expected {FORMATS}, in UTF-8"
        )
    return [
        Sheet(None, partial(_text_rows, source, encoding.name, separator), lines)
        for separator in SEPARATORS
    ]


def _workbook(name: str, content: bytes) -> list[Sheet]:
    kind = xlrd.inspect_format(content=content)
    if kind == "xls":
        book = xlrd.open_workbook(file_contents=content, logfile=io.StringIO())
        return [Sheet(sheet.name, partial(_xls_rows, sheet)) for sheet in book.sheets()]
    if kind != "xlsx":
        raise NoTableError(f"{name} is in {kind} format; expected {FORMATS}")
    import openpyxl

    check_size(name, sum(part.file_size for part in zipfile.ZipFile(io.BytesIO(content)).filelist))
    book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    return [Sheet(sheet.title, partial(_xlsx_rows, name, sheet)) for sheet in book.worksheets]


def _text_rows(source: Source, encoding: str, separator: str, after: int) -> Iterator[Row]:
    last, room = after, MAX_ROW_CHARS

    def lines(text: io.TextIOBase) -> Iterator[str]:
        nonlocal room
        while line := text.readline(room + 1):
            room -= len(line)
            if room < 0:
                raise UserError(
                    f"{source.name}, row {last + 1} is longer than {MAX_ROW_CHARS:,} characters; "
                    "expected a line for each row of a table"
                )
            yield line.removeprefix("\ufeff")

    with source.open() as file, io.TextIOWrapper(file, encoding, "replace", newline="") as text:
        for _ in range(after):
            text.readline()
        # A title may hold any quotes. Below the header, a stray one would swallow rows.
        strict = after > 0
        reader = csv.reader(lines(text), delimiter=separator, skipinitialspace=True, strict=strict)
        try:
            for cells in reader:
                last, room = after + reader.line_num, MAX_ROW_CHARS
                yield last, cells
        except csv.Error as error:
            if strict:
                raise UserError(
                    f"{source.name}, row {last + 1}: a quotation mark is unpaired or a cell too "
                    f"long ({error})"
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
    return as_text(cell.value)


def _xlsx_rows(name: str, sheet: Any, after: int) -> Iterator[Row]:
    # Some programs state a wrong size, and openpyxl would stop there.
    sheet.reset_dimensions()
    rows = enumerate(sheet.iter_rows(min_row=after + 1, values_only=True), after + 1)
    while True:
        with intact(name):
            row = next(rows, None)
        if row is None:
            return
        yield row[0], [as_text(value) for value in row[1]]

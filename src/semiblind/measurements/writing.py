"""Writes columns in the format that a suffix names, so that they read back exactly."""

import csv
import gzip
import math
import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from functools import partial
from itertools import chain
from pathlib import Path

import openpyxl
import xlwt
from openpyxl.cell import WriteOnlyCell
from openpyxl.utils.exceptions import IllegalCharacterError

from semiblind.arrays import FloatArray
from semiblind.errors import UserError
from semiblind.measurements.cells import protect

Cells = Mapping[str, FloatArray | Sequence[str]]
"""Columns by heading. NaN and "" become empty cells."""

_Rows = Iterator[Sequence[str | float]]
_SHEET = "Measurements"
_MOST_ROWS_AND_COLUMNS = {".xls": (65_535, 256), ".xlsx": (1_048_575, 16_384)}


def check_writable(path: Path, rows: int = 0, columns: int = 0) -> None:
    """Refuses now what would fail later: the suffix, the folder, or a table too large for it."""
    _writer(path)
    if path.is_dir():
        raise UserError(f"cannot write {path}: it is a directory")
    if not path.parent.is_dir():
        raise UserError(f"cannot write {path}: there is no directory {path.parent}")
    if not os.access(path.parent, os.W_OK):
        raise UserError(f"cannot write {path}: permission denied")
    most_rows, most_columns = _MOST_ROWS_AND_COLUMNS.get(path.suffix.lower(), (rows, columns))
    if rows > most_rows or columns > most_columns:
        raise UserError(
            f"cannot write {path}: {path.suffix} holds at most {most_rows:,} rows and "
            f"{most_columns:,} columns; use .csv or .csv.gz"
        )


def write_table(columns: Cells, path: Path) -> None:
    """An existing file is replaced only by a complete one."""
    check_writable(path, len(next(iter(columns.values()))), len(columns))
    rows: _Rows = chain([list(columns)], zip(*columns.values(), strict=True))
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            _writer(path)(rows, draft)
            draft.replace(path)
    except OSError as error:
        raise UserError(f"cannot write {path}: {error.strerror}") from error
    except IllegalCharacterError as error:
        raise UserError(f"cannot write {path}: a name has a control character; use .csv") from error


def _writer(path: Path) -> Callable[[_Rows, Path], None]:
    for suffix, writer in _WRITERS.items():
        if path.name.lower().endswith(suffix):
            return writer
    raise UserError(f"cannot write {path}: expected a name ending in {', '.join(_WRITERS)}")


def _number_text(value: float) -> str:
    return "" if math.isnan(value) else repr(float(value)).removesuffix(".0")


def _write_text(separator: str, rows: _Rows, path: Path) -> None:
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "wt", encoding="utf-8", newline="") as file:
        csv.writer(file, delimiter=separator).writerows(
            [protect(cell) if isinstance(cell, str) else _number_text(cell) for cell in row]
            for row in rows
        )


def _write_xlsx(rows: _Rows, path: Path) -> None:
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet(_SHEET)

    def typed(value: str | float) -> object:
        # Left to itself, openpyxl makes formulas of text and drops a number's 17th digit.
        text = value if isinstance(value, str) else _number_text(value)
        if not text:
            return None
        cell = WriteOnlyCell(sheet, text)
        cell.data_type = "s" if isinstance(value, str) else "n"
        return cell

    with closing(sheet):
        for row in rows:
            sheet.append([typed(value) for value in row])
    book.save(path)


def _write_xls(rows: _Rows, path: Path) -> None:
    book = xlwt.Workbook()
    sheet = book.add_sheet(_SHEET)
    for row, values in enumerate(rows):
        for column, value in enumerate(values):
            if isinstance(value, str):
                sheet.write(row, column, value)
            elif not math.isnan(value):
                sheet.write(row, column, float(value))
        sheet.flush_row_data()
    book.save(str(path))


_WRITERS: dict[str, Callable[[_Rows, Path], None]] = {
    ".csv": partial(_write_text, ","),
    ".tsv": partial(_write_text, "\t"),
    ".csv.gz": partial(_write_text, ","),
    ".tsv.gz": partial(_write_text, "\t"),
    ".xlsx": _write_xlsx,
    ".xls": _write_xls,
}

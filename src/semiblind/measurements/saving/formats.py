"""Writes columns in the format that a suffix names, so that they read back exactly."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from semiblind.errors import UserError
from semiblind.measurements.files.notation import as_text, protect
from semiblind.measurements.recordings import BeamRecording, DecouplingRecording
from semiblind.measurements.rrc import asn1, capture, gnb_log
from semiblind.measurements.saving.signalling import messages_of

_Writers = dict[str, Callable[[Any, Path], None]]

_SHEET = "Measurements"
_MOST_ROWS_AND_COLUMNS = {".xls": (65_535, 256), ".xlsx": (1_048_575, 16_384)}


def check_writable(path: Path, rows: int = 0, columns: int = 0) -> None:
    """Refuses now what would fail later: the suffix, the folder, or a table too large for it."""
    if _writer(path, _TABLES | _SIGNALLING) is capture.write:
        asn1.require(f"writing {path}")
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


def write_table(columns: pd.DataFrame | Mapping[str, Any], path: Path) -> None:
    """Text stays text, and the index is left out."""
    frame = pd.DataFrame(columns)
    check_writable(path, *frame.shape)
    write_anew(path, partial(_writer(path, _TABLES), frame))


def write_recording(
    recording: BeamRecording | DecouplingRecording, columns: Mapping[str, Any], path: Path
) -> None:
    """Its columns as a table or, by the suffix, what a gNB would have logged or captured."""
    if not path.name.lower().endswith(tuple(_SIGNALLING)):
        return write_table(columns, path)
    check_writable(path)
    return write_anew(path, partial(_writer(path, _SIGNALLING), messages_of(recording)))


def write_anew(path: Path, write: Callable[[Path], None]) -> None:
    """Only a complete file replaces an old one."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent) as folder:
            draft = Path(folder, path.name)
            write(draft)
            draft.replace(path)
    except (OSError, ValueError) as error:
        raise UserError(f"cannot write {path}: {getattr(error, 'strerror', error)}") from error


def _writer(path: Path, writers: _Writers) -> Callable[[Any, Path], None]:
    for suffix, writer in writers.items():
        if path.name.lower().endswith(suffix):
            return writer
    raise UserError(f"cannot write {path}: expected a name ending in {', '.join(writers)}")


def _write_text(separator: str, frame: pd.DataFrame, path: Path) -> None:
    frame = frame.copy(deep=False)
    for name in frame.select_dtypes(exclude="number"):
        frame[name] = frame[name].map(lambda cell: protect(str(cell)), na_action="ignore")
    frame.to_csv(path, sep=separator, index=False, lineterminator="\r\n")


def _filled_cells(frame: pd.DataFrame) -> Iterator[list[str | float | None]]:
    yield list(frame.columns)
    for row in frame.itertuples(index=False, name=None):
        yield [
            None if pd.isna(c) or c == "" else c if isinstance(c, str) else float(c) for c in row
        ]


def _write_xlsx(frame: pd.DataFrame, path: Path) -> None:
    """Through pandas, text would become formulas and a number would lose its 17th digit."""
    import openpyxl
    from openpyxl.utils.exceptions import IllegalCharacterError

    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet(_SHEET)

    def typed(value: str | float) -> object:
        cell = openpyxl.cell.WriteOnlyCell(sheet, as_text(value))
        cell.data_type = "s" if isinstance(value, str) else "n"
        return cell

    try:
        with closing(sheet):
            for row in _filled_cells(frame):
                sheet.append([None if value is None else typed(value) for value in row])
    except IllegalCharacterError as error:
        raise ValueError("a name has a control character; use .csv") from error
    book.save(path)


def _write_xls(frame: pd.DataFrame, path: Path) -> None:
    import xlwt

    book = xlwt.Workbook()
    sheet = book.add_sheet(_SHEET)
    for row, values in enumerate(_filled_cells(frame)):
        for column, value in enumerate(values):
            sheet.write(row, column, value)
        sheet.flush_row_data()
    book.save(str(path))


_TABLES: _Writers = {
    **dict.fromkeys([".csv", ".csv.gz"], partial(_write_text, ",")),
    **dict.fromkeys([".tsv", ".tsv.gz"], partial(_write_text, "\t")),
    ".xlsx": _write_xlsx,
    ".xls": _write_xls,
}
_SIGNALLING: _Writers = {".log": gnb_log.write, ".log.gz": gnb_log.write, ".pcap": capture.write}

"""Finds the header in a user's file, and reads the rows under it into checked columns."""

from array import array
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path

import numpy as np

from semiblind.arrays import FloatArray
from semiblind.contracts.limits import MAX_ID_CHARS
from semiblind.errors import UserError
from semiblind.measurements.cells import (
    has_decimal_comma,
    may_be_thousands,
    parse_number,
    unprotect,
)
from semiblind.measurements.columns import DECIBELS, Bounds, Column, Headings, Layout
from semiblind.measurements.sheets import Row, Sheet, open_sheets

HEADER_WITHIN_ROWS = 200


@dataclass
class Table:
    """Our columns of a file, by our names."""

    source: str
    """The file, and the sheet if it is a workbook."""
    headings: dict[str, str]
    """The file's own name for each column, in the file's order."""
    rows: list[int] = field(default_factory=list)
    """As the user's editor numbers them."""
    numbers: dict[str, FloatArray] = field(default_factory=dict)
    texts: dict[str, list[str]] = field(default_factory=dict)

    def error(self, index: int, name: str, value: object, expected: str) -> UserError:
        """About the cell of column `name` in the row at `index`."""
        shown = f'"{_printable(str(value))}"' if value != "" else "empty"
        return UserError(
            f"{self.source}, row {self.rows[index]}: {self.headings[name]} is {shown}; "
            f"expected {expected}"
        )

    def names(self, name: str, default: str) -> list[str]:
        """A column of ids. Every row needs one, unless the file has none at all."""
        values = self.texts.get(name, [])
        if not any(values):
            return [default] * len(self.rows)
        if "" in values:
            raise self.error(values.index(""), name, "", "a name in every row")
        return values


@dataclass(frozen=True)
class _Header:
    sheet: Sheet
    row: int
    cells: list[str]
    columns: dict[int, Column]


def read_table(
    path: Path, layout: Layout, sheet: str | None, mapping: Mapping[str, str] | None
) -> Table:
    headings = Headings(layout, mapping or {})
    header = _find_header(path, _named(path, open_sheets(path), sheet), headings)
    source = str(path) if header.sheet.name is None else f"{path}, sheet {header.sheet.name}"
    headings.check(header.cells, f"{source}, row {header.row}")
    table = Table(source, {c.name: header.cells[i].strip() for i, c in header.columns.items()})
    _fill(table, header, _data_rows(source, header))
    if not table.rows:
        raise UserError(f"{source} has no rows under its header")
    return table


def _named(path: Path, sheets: list[Sheet], name: str | None) -> list[Sheet]:
    if name is None:
        return sheets
    names = [sheet.name for sheet in sheets if sheet.name is not None]
    if not names:
        raise UserError(f"{path} is a text file and has no sheets; leave out --sheet")
    folded = name.strip().casefold()
    chosen = [sheet for sheet in sheets if str(sheet.name).strip().casefold() == folded]
    if not chosen:
        raise UserError(f'{path} has no sheet "{name}"; it has {", ".join(names)}')
    return chosen


def _find_header(path: Path, sheets: list[Sheet], headings: Headings) -> _Header:
    """The row with the most of our columns. Another sheet may only hold a part of them."""
    candidates: list[_Header] = []
    widest: list[str] = []
    for sheet in sheets:
        top = list(islice(sheet.rows(0), HEADER_WITHIN_ROWS))
        found = [_Header(sheet, row, cells, headings.match(cells)) for row, cells in top]
        best = max(found, key=lambda header: len(header.columns), default=None)
        if best and best.columns:
            candidates.append(best)
        for _, cells in top:
            widest = max(widest, [cell for cell in cells if cell.strip()], key=len)
    if not candidates:
        if not widest:
            raise UserError(f"{path} is empty")
        raise UserError(
            f"{path}: found no header with {headings.layout.expected}. Its widest row is "
            f'"{_printable(", ".join(widest), 200)}". Name your columns with --column OURS=THEIRS'
        )
    chosen = max(candidates, key=lambda header: len(header.columns))
    columns = set(chosen.columns.values())
    rivals = [h.sheet.name for h in candidates if not set(h.columns.values()) < columns]
    if chosen.sheet.name is not None and len(rivals) > 1:
        raise UserError(
            f"{path}: the sheets {', '.join(map(str, rivals))} all hold measurements; "
            "choose one with --sheet"
        )
    return chosen


def _data_rows(source: str, header: _Header) -> Iterator[Row]:
    """Leaves out empty rows and repeats of the header, and nothing else."""
    width = max(index for index, cell in enumerate(header.cells) if cell.strip()) + 1
    first = min(header.columns)
    for row, cells in header.sheet.rows(header.row):
        if not any(map(str.strip, cells)):
            continue
        if len(cells) > first and _same_headings(cells[first:width], header.cells[first:width]):
            continue
        if header.sheet.name is not None:
            cells += [""] * (width - len(cells))
        elif len(cells) < width or any(map(str.strip, cells[len(header.cells) :])):
            # A cell too few or too many would shift values into the wrong columns.
            where = (
                f"it ends before {header.cells[len(cells)].strip() or 'the last column'}"
                if len(cells) < width
                else f"it goes on after {header.cells[width - 1].strip()}"
            )
            raise UserError(
                f"{source}, row {row}: {where}, with {len(cells)} cell(s) where the header has "
                f"{width}; expected one cell for each column"
            )
        yield row, cells


def _same_headings(cells: list[str], headings: list[str]) -> bool:
    return len(cells) == len(headings) and all(
        cell.strip('\ufeff" ').casefold() == heading.strip().casefold()
        for cell, heading in zip(cells, headings, strict=True)
    )


def _fill(table: Table, header: _Header, rows: Iterator[Row]) -> None:
    numeric = [(i, c.name, c.bounds) for i, c in header.columns.items() if c.bounds]
    textual = [(i, c.name) for i, c in header.columns.items() if not c.bounds]
    marks = _DecimalMarks(numeric)
    values = array("d")
    table.texts = {name: [] for _, name in textual}
    for row, cells in rows:
        table.rows.append(row)
        for index, name, (low, high) in numeric:
            try:
                value = parse_number(cells[index])
            except ValueError:
                raise table.error(-1, name, cells[index], "a number or an empty cell") from None
            if value < low or value > high:
                raise table.error(-1, name, cells[index], f"a number from {low:g} to {high:g}")
            values.append(value)
        marks.see(len(table.rows) - 1, cells)
        for index, name in textual:
            text = cells[index].strip()
            text = unprotect(text) if header.sheet.name is None else text
            if len(text) > MAX_ID_CHARS:
                raise table.error(-1, name, text, f"at most {MAX_ID_CHARS} characters")
            if "\ufffd" in text:
                raise table.error(-1, name, text, 'UTF-8 text; save the file as "CSV UTF-8"')
            table.texts[name].append(text)
    marks.check(table)
    matrix = np.frombuffer(values).reshape(len(table.rows), len(numeric))
    table.numbers = {name: matrix[:, i].copy() for i, (_, name, _) in enumerate(numeric)}


class _DecimalMarks:
    """1,234 m is read as 1.234 m only in a file whose other numbers have decimal commas."""

    def __init__(self, numeric: list[tuple[int, str, Bounds]]) -> None:
        self._small = [index for index, _, bounds in numeric if bounds[1] <= DECIBELS[1]]
        self._large = [(index, name) for index, name, bounds in numeric if bounds[1] > DECIBELS[1]]
        self._commas = False
        self._doubts: dict[bool, tuple[int, str, str]] = {}

    def see(self, row_index: int, cells: list[str]) -> None:
        self._commas = self._commas or "," in "".join([cells[index] for index in self._small])
        for index, name in self._large:
            cell = cells[index]
            if may_be_thousands(cell):
                self._doubts.setdefault("," in cell, (row_index, name, cell))
            elif has_decimal_comma(cell):
                self._commas = True

    def check(self, table: Table) -> None:
        if doubt := self._doubts.get(not self._commas):
            raise table.error(*doubt, "one decimal mark in the file, and no thousands separator")


def _printable(text: str, limit: int = 60) -> str:
    shown = "".join(char if char.isprintable() else " " for char in text[:limit])
    return shown + "..." * (len(text) > limit)

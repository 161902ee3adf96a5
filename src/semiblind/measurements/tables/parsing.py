"""Turns the cells under a header into checked columns, a block of rows at a time."""

import re
from collections import defaultdict
from dataclasses import replace
from functools import partial
from unicodedata import normalize

import numpy as np
import pandas as pd

from semiblind.arrays import FloatArray, IntArray
from semiblind.contracts.limits import MAX_ID_CHARS
from semiblind.measurements.files import notation
from semiblind.measurements.files.notation import as_text, number_or_nan
from semiblind.measurements.files.sheets import EmptyError
from semiblind.measurements.settings import FileSettings
from semiblind.measurements.tables.columns import DECIBELS, Column, Header
from semiblind.measurements.tables.marks import IF_LINEAR, MILLIWATTS, declare
from semiblind.measurements.tables.table import NOT_HEARD, Cells, Table, Values, cell_error, unused

_WHOLE = re.compile(r"(\d+)[.,]0+")
_IN_THOUSANDS = re.compile(r"[1-9]\d{0,2}([,.'\s]\d{3})+")
_IN_DBM = re.compile(r"\s*([-\u2212]?\d+(?:[.,]\d+)?)\s?dbm?\s*", re.IGNORECASE)
_NO_ID = notation.MISSING | {"-1", str(2**31 - 1)}
_NEVER_REAL_DB = 500
_WORD = -1e300
"""Stands for a mark that is no number, such as "no signal"."""


class _CellError(Exception):
    """The cell, and what was expected of it."""


class Parser:
    """The same for text files, workbooks and DataFrames."""

    def __init__(self, source: str, settings: FileSettings, *, is_text: bool) -> None:
        self._source, self._is_text = source, is_text
        self._milliwatts = MILLIWATTS.get(settings.level_unit or "db")
        self._marks = {as_text(mark).strip().casefold() for mark in settings.not_heard}
        self._blocks: dict[str, list[Cells]] = defaultdict(list)
        self._commas = False
        self._doubts: dict[bool, tuple[str, str, str]] = {}

    def add(self, column: Column, rows: IntArray, cells: Values) -> None:
        """Further cells that are not NA, as floats or objects, and the user's row numbers."""
        codes, distinct = pd.factorize(cells)

        def place(cell: object) -> str:
            return f"{self._source}, row {rows[int((distinct == cell)[codes].argmax())]}"

        try:
            if column.kind in ("text", "id"):
                values = np.array([self._text(column, cell) for cell in distinct], object)
            else:
                values = self._numbers(column, distinct)
                if doubt := distinct.dtype == object and self._doubt(column, distinct):
                    self._doubts.setdefault("," in doubt, (place(doubt), column.heading, doubt))
        except _CellError as error:
            raise cell_error(place(error.args[0]), column.heading, *error.args) from None
        self._blocks[column.name].append(Cells.of(column, rows, values[codes]))

    def finish(self, header: Header, rows: IntArray) -> Table:
        """A table of the rows that the user numbers so."""
        if not len(rows):
            raise EmptyError(f"{self._source} has no rows under its header")
        # 1,234 m is read as 1.234 m only in a file whose other numbers have decimal commas.
        if doubt := self._doubts.get(not self._commas):
            raise cell_error(*doubt, "one decimal mark in the file, and no thousands separator")
        joined = (Cells.joined(self._blocks.pop(name)) for name in list(self._blocks))
        inputs = np.arange(len(rows), dtype=np.int32)
        cells = {c.column.name: replace(c, rows=inputs[rows.searchsorted(c.rows)]) for c in joined}
        places = np.column_stack([np.zeros_like(rows), rows])
        source, notes = self._source, unused(header.unused)
        return Table(source, [source], header.layout, cells, places, inputs, notes)

    def _text(self, column: Column, cell: object) -> str:
        text = normalize("NFC", as_text(cell).strip())
        text = notation.unprotect(text) if self._is_text else text
        if len(text) > MAX_ID_CHARS:
            raise _CellError(cell, f"at most {MAX_ID_CHARS} characters")
        if "\ufffd" in text:
            raise _CellError(cell, 'UTF-8 text; save the file as "CSV UTF-8"')
        if column.kind != "id":
            return text
        text = whole[1] if (whole := _WHOLE.fullmatch(text)) else text
        text = re.sub(r"\D", "", text) if _IN_THOUSANDS.fullmatch(text) else text
        return "" if text.casefold() in _NO_ID else text

    def _numbers(self, column: Column, cells: Values) -> FloatArray:
        """Beside levels, a mark counts only where it cannot be meant: 0 is a fine K-factor."""
        read, is_level = partial(self._number, column), column.kind == "level"
        numbers = given = cells if cells.dtype == float else np.fromiter(map(read, cells), float)
        marked = np.isin(given, [*map(number_or_nan, self._marks), _WORD])
        if is_level and self._milliwatts:
            marked |= given == 0
            with np.errstate(all="ignore"):
                numbers = np.where(given < 0, np.inf, 10 * np.log10(given * self._milliwatts))
        elif "frequency_mhz" in column.name:
            numbers = np.where((given >= 1e6 * column.bounds[0]) & ~marked, given / 1e6, given)
        wrong = (numbers < column.bounds[0]) | (numbers > column.bounds[1])
        wrong |= ("arfcn" in column.name) & (np.floor(numbers) < numbers)
        wrong |= (is_level or column.part == "k_db") & (np.abs(numbers) >= _NEVER_REAL_DB)
        for index in np.flatnonzero(wrong & ~marked):
            raise _CellError(cells[index], self._expected(column, float(given[index])))
        return np.where(marked & (wrong | is_level), NOT_HEARD if is_level else np.nan, numbers)

    def _expected(self, column: Column, number: float) -> str:
        if column.kind == "level" and self._milliwatts:
            return declare(number, "a linear power, from 0 up")
        if column.kind == "level":
            return declare(number, "a level") + f". {IF_LINEAR}" * (number > 0)
        if column.part == "k_db":
            return declare(number, "a K-factor")
        low, high = column.bounds
        is_mark = (abs(number) >= 999 or number == -1) and column.name != "Class"
        hint = f". If it marks a missing value, give --not-heard {as_text(number)}" * is_mark
        return f"a number from {low:.10g} to {high:.10g}{column.hint}{hint}"

    def _number(self, column: Column, cell: object) -> float:
        try:
            return notation.parse_number(cell if type(cell) is str else as_text(cell))
        except ValueError:
            if as_text(cell).strip().casefold() in self._marks:
                return _WORD
            if column.kind == "level" and (with_unit := _IN_DBM.fullmatch(as_text(cell))):
                return number_or_nan(with_unit[1])
            hint = ", or --not-heard VALUE if it means no signal" * (column.kind == "level")
            raise _CellError(cell, f"a number or an empty cell{hint}") from None

    def _doubt(self, column: Column, cells: Values) -> str | None:
        """Notes any decimal comma, and returns a cell whose mark could separate thousands."""
        texts = [cell for cell in cells if type(cell) is str]
        if column.bounds[1] <= DECIBELS[1]:
            self._commas |= "," in "".join(texts)
            return None
        doubts = list(filter(notation.may_be_thousands, texts))
        self._commas |= any(map(notation.has_decimal_comma, set(texts) - set(doubts)))
        unlike = (doubt for doubt in doubts if ("," in doubt) != self._commas)
        return next(unlike, doubts[0] if doubts else None)

"""Our columns of the user's files, with where each row came from and what became of it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from semiblind.arrays import BoolArray, FloatArray, IntArray
from semiblind.errors import UserError
from semiblind.measurements.files.notation import MISSING, as_text, printable
from semiblind.measurements.tables.columns import Column, Layout
from semiblind.measurements.tables.sparse import SparseLevels

NOT_HEARD = -np.inf
"""The level where a file has a mark for no signal. NaN is an empty cell."""

Values = NDArray[Any]
"""(rows,): floats, or strings as objects with "" for an empty cell."""

_YES_NO = {
    **dict.fromkeys(["1", "1.0", "true", "yes", "y", "serving", "pcell", "pscell", "spcell"], 1),
    **dict.fromkeys(["0", "0.0", "false", "no", "n", "neighbour", "neighbor", "detected"], 0),
    **dict.fromkeys(["listed", "scell"], 0),
    **dict.fromkeys(MISSING, np.nan),
}


@dataclass(frozen=True)
class Cells:
    """Those of a column that are not empty. Most are, where each beam has a column."""

    column: Column
    rows: IntArray
    """Rising."""
    values: Values

    @classmethod
    def of(cls, column: Column, rows: IntArray, values: Values) -> Self:
        return cls(column, rows[filled(values)].astype(np.int32), values[filled(values)])

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        rows, values = [part.rows for part in parts], [part.values for part in parts]
        return replace(parts[0], rows=np.concatenate(rows), values=np.concatenate(values))

    def moved(self, new_row: IntArray) -> Self:
        """Each to its row's new one, or out at -1. Of several in one row, the last stays."""
        rows = new_row[self.rows].astype(np.int32)
        order = np.argsort(rows, kind="stable")
        kept = order[(rows[order] >= 0) & (np.diff(rows[order], append=-1) != 0)]
        return replace(self, rows=rows[kept], values=self.values[kept])


@dataclass(frozen=True)
class Table:
    source: str
    """All of the input, for messages."""
    files: list[str]
    layout: Layout
    cells: dict[str, Cells]
    """By our names for the columns."""
    places: IntArray
    """(rows, 2): the index into `files`, and the row as the user's editor numbers it."""
    row_of_input: IntArray
    """As in `Recording`."""
    notes: list[str] = field(default_factory=list)
    """Shared with the tables that are made from this one."""
    is_users: bool = True
    """False if we made the rows, as of a gNB's log, so that the user cannot count them."""
    noun: str = "row"
    """Or "report", once it has a row for each of those and no longer for each of the user's."""

    def __len__(self) -> int:
        return len(self.places)

    def __contains__(self, name: str) -> bool:
        return name in self.cells

    def __getitem__(self, name: str) -> Values:
        cells = self.cells[name]
        empty = "" if cells.values.dtype == object else np.nan
        values = np.full(len(self), empty, cells.values.dtype)
        values[cells.rows] = cells.values
        return values

    def with_column(self, name: str, values: Values) -> Self:
        """With these values in it, whether or not the file has that column."""
        column = self.cells[name].column if name in self else Column(name)
        cells = Cells.of(column, np.arange(len(self)), values)
        return replace(self, cells=self.cells | {name: cells})

    def heading(self, name: str) -> str:
        return self.cells[name].column.heading

    def has(self, name: str) -> bool:
        """Whether the column is there, and not empty."""
        return name in self and len(self.cells[name].rows) > 0

    def texts(self, name: str) -> Values:
        """A column of text, which is empty if the file lacks it."""
        return self[name] if name in self else np.full(len(self), "", dtype=object)

    def numbers(self, name: str) -> FloatArray:
        """A column of numbers, which is empty if the file lacks it."""
        return self[name] if name in self else np.full(len(self), np.nan)

    def matrix(self, names: Iterable[str]) -> SparseLevels:
        """(rows, names). A column that the file lacks is empty."""
        nothing = np.zeros(0, int), np.zeros(0)
        columns = ((c.rows, c.values) if (c := self.cells.get(name)) else nothing for name in names)
        return SparseLevels.of_columns(len(self), columns)

    def of_kind(self, kind: str) -> list[str]:
        return [name for name, cells in self.cells.items() if cells.column.kind == kind]

    def any_filled(self, *names: str) -> BoolArray:
        """(rows,)."""
        found = np.zeros(len(self), bool)
        for name in self.cells.keys() & names:
            found[self.cells[name].rows] = True
        return found

    def place(self, index: int) -> str:
        file, row = self.places[index]
        return f"{self.files[file]}, row {row}"

    def refuse(self, wrong: BoolArray, name: str, expected: str) -> None:
        """Raises at this column's cell in the first of these rows, if there is one."""
        if wrong.any():
            index = int(wrong.argmax())
            raise cell_error(self.place(index), self.heading(name), self[name][index], expected)

    def meanings(self, name: str, meaning: Callable[[str], Any], expected: str) -> FloatArray:
        """A column of words as numbers, with NaN for an empty cell. None is no meaning."""
        numbers = each(self.texts(name), lambda word: meaning(word.casefold()) if word else np.nan)
        self.refuse(np.equal(numbers, np.array(None)), name, expected)
        return numbers.astype(float)

    def yes_or_no(self, name: str) -> FloatArray:
        """1, 0, or NaN for an empty cell."""
        hint = ". If it names the cell, give --column serving_beam=THEIRS" * (name == "serving")
        return self.meanings(name, _YES_NO.get, f"1 or 0, or true or false{hint}")

    def note(self, rows: BoolArray, what: str) -> None:
        """Counts rows for the user, with the first as an example."""
        if rows.any():
            first = self.place(int(rows.argmax()))
            self.notes.append(counted(int(rows.sum()), what, first, self.noun))

    def pass_over(self, *names: str) -> None:
        """Tells the user that these columns are not used."""
        self.notes.extend(unused(self.heading(n) for n in names if self.is_users and self.has(n)))

    def moved(self, new_row: IntArray, first: IntArray) -> Self:
        """With each row in its new one, or left out at -1. `first`: where each new one began."""
        if np.array_equal(new_row, np.arange(len(self))):
            return self
        cells = {name: cells.moved(new_row) for name, cells in self.cells.items()}
        row_of_input = np.append(new_row, -1)[self.row_of_input]
        return replace(self, cells=cells, places=self.places[first], row_of_input=row_of_input)

    def take(self, rows: IntArray) -> Self:
        """Only these rows, in this order."""
        new_row = np.full(len(self), -1)
        new_row[rows] = np.arange(len(rows))
        return self.moved(new_row, rows)

    def without(self, rows: BoolArray, reason: str) -> Self:
        """Leaves rows out, and notes how many of the input's those were."""
        if rows.any():
            count = int(np.append(rows, False)[self.row_of_input].sum())
            note = counted(count, f"left out: {reason}", self.place(int(rows.argmax())))
            self.notes.append(note)
        if rows.all():
            raise UserError(f"{self.source} has no row that can be used: {'; '.join(self.notes)}")
        return self.take(np.flatnonzero(~rows))


def filled(values: Values) -> BoolArray:
    return np.asarray(values != "" if values.dtype == object else ~np.isnan(values))


def each(values: Values, function: Callable[[Any], Any]) -> Values:
    """The function of every value as objects, computed once for each distinct one."""
    codes, distinct = pd.factorize(values, use_na_sentinel=values.dtype == object)
    return np.fromiter(map(function, distinct), object, len(distinct))[codes]


def indices(values: Values) -> dict[Any, IntArray]:
    """Where each distinct value stands, in the order of first appearance."""
    codes, distinct = pd.factorize(values)
    # Small integers are sorted in linear time.
    order = codes.astype(np.min_scalar_type(len(distinct))).argsort(kind="stable")
    return dict(zip(distinct, np.split(order, np.bincount(codes).cumsum()), strict=False))


def unused(headings: Iterable[str]) -> list[str]:
    """A note on columns that we know and make no use of, if there are any."""
    listed = printable(", ".join(headings), 400)
    return [f"columns not used: {listed}"] if listed else []


def counted(count: int, what: str, first: str, noun: str = "row") -> str:
    """A note, such as "3 rows left out: no measurement (first: walk.csv, row 7)"."""
    return f"{count:,} {noun}{'s' * (count != 1)} {what} (first: {first})"


def cell_error(place: str, heading: str, value: object, expected: str) -> UserError:
    shown = f'"{printable(as_text(value))}"' if as_text(value) not in ("", "nan") else "empty"
    return UserError(f"{place}: {printable(heading)} is {shown}; expected {expected}")

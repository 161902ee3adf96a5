"""Our columns of the user's files, with where each row came from and what became of it."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from semiblind.arrays import BoolArray, FloatArray, IntArray
from semiblind.errors import UserError
from semiblind.measurements.cells import as_text, printable
from semiblind.measurements.columns import Column, Layout

MAX_VALUES = 200_000_000
"""Rows times columns in memory, at 8 bytes each."""
NOT_HEARD = -np.inf
"""The level where a file has a mark for no signal. NaN is an empty cell."""

Values = NDArray[Any]
"""(rows,): floats, or strings as objects with "" for an empty cell."""


@dataclass(frozen=True)
class Table:
    source: str
    """All of the input, for messages."""
    files: list[str]
    layout: Layout
    columns: dict[str, Column]
    """By our names, like the next two."""
    headings: dict[str, str]
    """The file's own name for each column."""
    values: dict[str, Values]
    places: IntArray
    """(rows, 2): the index into `files`, and the row as the user's editor numbers it."""
    row_of_input: IntArray
    """As in `Recording`."""
    notes: list[str] = field(default_factory=list)
    """Shared with the tables that are made from this one."""
    is_users: bool = True
    """False if we made the rows, as of a gNB's log, so that the user cannot count them."""

    def __len__(self) -> int:
        return len(self.places)

    def __contains__(self, name: str) -> bool:
        return name in self.values

    def __getitem__(self, name: str) -> Values:
        return self.values[name]

    def has(self, name: str) -> bool:
        """Whether the column is there, and not empty."""
        return name in self and bool(filled(self[name]).any())

    def texts(self, name: str) -> Values:
        """A column of text, which is empty if the file lacks it."""
        return self[name] if name in self else np.full(len(self), "", dtype=object)

    def numbers(self, name: str) -> FloatArray:
        """A column of numbers, which is empty if the file lacks it."""
        return self[name] if name in self else np.full(len(self), np.nan)

    def matrix(self, names: list[str]) -> FloatArray:
        """(rows, names)."""
        return np.column_stack([self.numbers(name) for name in names])

    def of_kind(self, kind: str) -> list[str]:
        return [name for name in self.values if self.columns[name].kind == kind]

    def levels(self) -> list[str]:
        """The names of the columns that hold an RSRP."""
        return self.of_kind("level")

    def any_filled(self, names: list[str]) -> BoolArray:
        """(rows,)."""
        found = np.zeros(len(self), bool)
        for name in self.values.keys() & names:
            found |= filled(self[name])
        return found

    def place(self, index: int) -> str:
        file, row = self.places[index]
        return f"{self.files[file]}, row {row}"

    def error(self, index: int, name: str, value: object, expected: str) -> UserError:
        """About the cell of column `name` in the row at `index`."""
        return cell_error(self.place(index), self.headings[name], value, expected)

    def refuse(self, wrong: BoolArray, name: str, expected: str) -> None:
        """Raises at the first of these rows, if there is one."""
        if wrong.any():
            index = int(wrong.argmax())
            raise self.error(index, name, self[name][index], expected)

    def meanings(self, name: str, meaning: Callable[[str], Any], expected: str) -> FloatArray:
        """A column of words as numbers, with NaN for an empty cell. None is no meaning."""
        numbers = each(self.texts(name), lambda word: meaning(word.casefold()) if word else np.nan)
        self.refuse(np.equal(numbers, np.array(None)), name, expected)
        return numbers.astype(float)

    def note(self, rows: BoolArray, what: str) -> None:
        """Counts rows for the user, with the first as an example."""
        if rows.any():
            self.notes.append(counted(int(rows.sum()), what, self.place(int(rows.argmax()))))

    def take(self, rows: IntArray) -> Self:
        """Only these rows, in this order."""
        if np.array_equal(rows, np.arange(len(self))):
            return self
        moved = np.full(len(self) + 1, -1)
        moved[rows] = np.arange(len(rows))
        return replace(
            self,
            values={name: values[rows] for name, values in self.values.items()},
            places=self.places[rows],
            row_of_input=moved[self.row_of_input],
        )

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


def empty_rows(levels: FloatArray) -> BoolArray:
    """(rows,): which have no value."""
    return np.asarray(np.isnan(levels).all(axis=1))


def blank(like: Values, rows: int) -> Values:
    """An empty column of the same kind."""
    return np.full(rows, "" if like.dtype == object else np.nan, dtype=like.dtype)


def each(values: Values, function: Callable[[Any], Any]) -> Values:
    """The function of every value as objects, computed once for each distinct one."""
    codes, distinct = pd.factorize(values, use_na_sentinel=values.dtype == object)
    return np.fromiter(map(function, distinct), object, len(distinct))[codes]


def counted(count: int, what: str, first: str, noun: str = "row") -> str:
    """A note, such as "3 rows left out: no measurement (first: walk.csv, row 7)"."""
    return f"{count:,} {noun}{'s' * (count != 1)} {what} (first: {first})"


def cell_error(place: str, heading: str, value: object, expected: str) -> UserError:
    shown = f'"{printable(as_text(value))}"' if as_text(value) not in ("", "nan") else "empty"
    return UserError(f"{place}: {printable(heading)} is {shown}; expected {expected}")


def check_values(source: str, rows: int, columns: int) -> None:
    if rows * columns > MAX_VALUES:
        raise UserError(
            f"{source} has {rows:,} rows of {columns:,} values; the limit is {MAX_VALUES:,} in "
            "all, so split it"
        )

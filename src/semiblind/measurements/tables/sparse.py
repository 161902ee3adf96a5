"""A matrix of levels whose memory follows the measurements in it."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from semiblind.arrays import BoolArray, FloatArray, IntArray
from semiblind.errors import UserError

MAX_VALUES = 200_000_000
"""Rows times columns: of a user's table, and of an array, at 8 bytes each."""


@dataclass(frozen=True)
class SparseLevels:
    """Indexing by rows, or `np.asarray`, gives an array with NaN where there is no level."""

    shape: tuple[int, int]
    rows: IntArray
    """(levels,), never falling. The next two are as long."""
    columns: IntArray
    values: FloatArray

    @classmethod
    def of_columns(cls, height: int, columns: Iterable[tuple[IntArray, FloatArray]]) -> Self:
        """From each column's rows and their values. Only finite ones are levels."""
        rows, values = zip(*columns, strict=True)
        column = np.arange(len(rows), dtype=np.int32).repeat(list(map(len, rows)))
        row, value = np.concatenate(rows, dtype=np.int32), np.concatenate(values)
        order = np.argsort(row, kind="stable")
        order = order[np.isfinite(value)[order]]
        return cls((height, len(rows)), row[order], column[order], value[order])

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: int | slice | IntArray) -> FloatArray:
        if not isinstance(rows, int | np.integer):
            return np.asarray(self.take(np.arange(len(self))[rows]))
        row, dense = range(len(self))[rows], np.full(self.shape[1], np.nan)
        own = slice(self._starts[row], self._starts[row + 1])
        dense[self.columns[own]] = self.values[own]
        return dense

    def __array__(self, dtype: object = None, copy: object = None) -> FloatArray:
        check_values("the recording", *self.shape)
        dense = np.full(self.shape, np.nan)
        dense[self.rows, self.columns] = self.values
        return dense

    @cached_property
    def _starts(self) -> IntArray:
        return np.searchsorted(self.rows, np.arange(len(self) + 1))

    def counts(self) -> IntArray:
        """(rows,): how many levels each has."""
        return np.diff(self._starts)

    def take(self, rows: IntArray) -> Self:
        """Only these rows, in this order."""
        counts = self._starts[rows + 1] - self._starts[rows]
        new = np.arange(len(rows)).repeat(counts)
        old = (self._starts[rows] + counts - counts.cumsum())[new] + np.arange(len(new))
        return type(self)((len(rows), self.shape[1]), new, self.columns[old], self.values[old])

    def highest(self, among: BoolArray | slice = slice(None)) -> FloatArray:
        """(rows,): of all levels or of some, and NaN where there is none."""
        highest = np.full(len(self), np.nan)
        np.fmax.at(highest, self.rows[among], self.values[among])
        return highest

    def at(self, columns: IntArray) -> FloatArray:
        """(rows,): each row's level in its own one of these columns."""
        return self.highest(self.columns == columns[self.rows])

    def best(self, columns: Iterable[int]) -> IntArray:
        """(rows,): which of these has the highest level. The first wins ties and empty rows."""
        choice = np.fromiter(columns, int)
        among = np.isin(self.columns, choice)
        wins = among & (self.values == self.highest(among)[self.rows])
        best = np.full(len(self), choice[0])
        best[self.rows[wins][::-1]] = self.columns[wins][::-1]
        return best


def check_values(source: str, rows: int, columns: int) -> None:
    if rows * columns > MAX_VALUES:
        raise UserError(
            f"{source} has {rows:,} rows of {columns:,} values; the limit is {MAX_VALUES:,} in "
            "all, so split it"
        )

"""Values that tools write for "no signal": those that the user declared, and those plainly so."""

from collections.abc import Sequence

import numpy as np

from semiblind.arrays import BoolArray, FloatArray
from semiblind.measurements.cells import as_text, number_or_nan
from semiblind.measurements.columns import Column
from semiblind.measurements.table import NOT_HEARD, Table

_NEVER_REAL_DB = 500
_APART_DB = 20
_LOWEST_REAL_DBM, _HIGHEST_REAL_DBM = -199, -10
"""A whole number beyond these is a mark, if it also lies apart from all other levels."""


class Marks:
    """The values of `--not-heard`."""

    WORD = -1e300
    """Stands for a mark that is no number, such as "no signal"."""

    def __init__(self, declared: Sequence[float | str]) -> None:
        self._words = {as_text(mark).strip().casefold() for mark in declared}
        self._numbers = [*map(number_or_nan, self._words), self.WORD]

    def is_word(self, cell: str) -> bool:
        return cell.strip().casefold() in self._words

    def apply(self, column: Column, numbers: FloatArray) -> tuple[FloatArray, BoolArray]:
        """The numbers without marks, and which of the rest are impossible.

        Beside levels, a mark counts only where it cannot be meant: 0 is a fine K-factor.
        """
        low, high = column.bounds
        wrong = (numbers < low) | (numbers > high)
        if column.kind == "level" or column.name.startswith("K_"):
            wrong |= np.abs(numbers) >= _NEVER_REAL_DB
        marked = np.isin(numbers, self._numbers) & (wrong | (column.kind == "level"))
        absent = NOT_HEARD if column.kind == "level" else np.nan
        return np.where(marked, absent, numbers), wrong & ~marked

    def expected(self, column: Column, number: float) -> str:
        if column.kind == "level" or column.name.startswith("K_"):
            return _declare(number, "a level" if column.kind == "level" else "a K-factor")
        low, high = column.bounds
        is_mark = (abs(float(number)) >= 999 or float(number) == -1) and column.name != "Class"
        hint = f". If it marks a missing value, give --not-heard {as_text(number)}" * is_mark
        return f"a number from {low:g} to {high:g}{column.hint}{hint}"


def refuse_undeclared(table: Table, *, in_dbm: bool) -> None:
    """Stops at a level that is plainly a mark. Unless `in_dbm`, levels may be relative."""
    names = table.levels()
    distinct = np.unique(np.concatenate([np.zeros(0), *(table.cells[n].values for n in names)]))
    distinct = distinct[np.isfinite(distinct)]
    if not len(distinct):
        return
    mark = _apart(distinct)
    if in_dbm and distinct[-1] >= 0:
        mark = distinct[-1]
    elif mark is None and _zero_stands_out(table, distinct):
        mark = 0.0
    if mark is not None:
        for name in names:
            what = "an RSRP in dBm, below 0" if in_dbm and mark >= 0 else "a level like the others"
            table.refuse(table[name] == mark, name, _declare(mark, what))


def _declare(mark: float, expected: str) -> str:
    return f"{expected}. If that is the file's mark for no signal, give --not-heard {as_text(mark)}"


def _apart(distinct: FloatArray) -> float | None:
    """The outermost of up to three whole numbers that a gap parts from the real levels."""
    for gap in np.flatnonzero(np.diff(distinct) >= _APART_DB):
        below, above = distinct[: gap + 1], distinct[gap + 1 :]
        if len(below) <= 3 and below[-1] < _LOWEST_REAL_DBM and not (below % 1).any():
            return float(below[0])
        is_high = len(above) <= 3 and above[0] > _HIGHEST_REAL_DBM and below[-1] < 0
        if is_high and not (above % 1).any():
            return float(above[-1])
        if len(below) == 1 and below[0] in (0, -1):
            return float(below[0])
    return None


def _zero_stands_out(table: Table, distinct: FloatArray) -> bool:
    """Among relative levels. A 0 in every row is the best beam of a normalised sweep."""
    others = np.abs(distinct[distinct != 0])
    if len(others) == len(distinct) or (len(others) and others.min() < 3):
        return False
    levels = table.matrix(table.levels())
    zeros = np.bincount(levels.rows[levels.values == 0], minlength=len(table))
    return bool(zeros.sum() >= 3 and (zeros != 1).any())

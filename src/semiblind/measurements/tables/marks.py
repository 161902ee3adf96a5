"""Levels that only the whole file shows to be none: undeclared marks, a floor, linear powers."""

import numpy as np

from semiblind.arrays import FloatArray, IntArray
from semiblind.errors import UserError
from semiblind.measurements.files.notation import as_text
from semiblind.measurements.settings import FileSettings
from semiblind.measurements.tables.table import NOT_HEARD, Table

_APART_DB = 20
_LOWEST_REAL_DBM, _HIGHEST_REAL_DBM = -199, -10
"""A whole number beyond these is a mark, if it also lies apart from all other levels."""
_USUAL_FLOOR_DBM = -140
"""The bottom of LTE's reporting range. NR's lies lower."""
_FEWEST_AT_FLOOR = 20
MILLIWATTS = {"linear": 1, "watts": 1000}
IF_LINEAR = "If these are linear powers, give --level-unit linear, or --level-unit watts"


def settle_levels(table: Table, settings: FileSettings, *, in_dbm: bool) -> Table:
    """Refuses levels that are plainly none, and takes a floor as not heard.

    Unless `in_dbm`, levels may be relative.
    """
    columns = [table.cells[name].values for name in table.of_kind("level")]
    levels = np.concatenate([np.zeros(0), *columns])
    distinct, counts = np.unique(levels[np.isfinite(levels)], return_counts=True)
    if not len(distinct):
        return table
    if settings.level_unit is None and _look_linear(distinct, counts):
        raise UserError(
            f"{table.source}: the levels, from {distinct[0]:g} to {distinct[-1]:g}, do not look "
            f"like dB. {IF_LINEAR}. If they are dB, give --level-unit db"
        )
    if settings.level_unit not in MILLIWATTS or in_dbm:
        _refuse_undeclared(table, distinct, in_dbm)
    is_floor = counts[0] > counts[1:].sum() and not in_dbm
    is_floor |= distinct[0] <= _USUAL_FLOOR_DBM and counts[0] > counts[1:].max(initial=0)
    if is_floor and counts[0] >= _FEWEST_AT_FLOOR and len(distinct) > 1 and table.is_users:
        table.notes.append(f"{counts[0]:,} levels at the floor of {distinct[0]:g} were not heard")
        for values in columns:
            values[values == distinct[0]] = NOT_HEARD
    return table


def _look_linear(distinct: FloatArray, counts: IntArray) -> bool:
    """None is negative, but for a mark of -1, and most are tiny or far below the highest."""
    is_power = distinct > 0
    if not is_power.any() or (distinct[distinct < 0] != -1).any():
        return False
    median = np.median(distinct[is_power].repeat(counts[is_power]))
    return bool(median < 3 or distinct[-1] > 4 * median)


def _refuse_undeclared(table: Table, distinct: FloatArray, in_dbm: bool) -> None:
    mark = _apart(distinct)
    if in_dbm and distinct[-1] >= 0:
        mark = distinct[-1]
    elif mark is None and _zero_stands_out(table, distinct):
        mark = 0.0
    if mark is not None:
        for name in table.of_kind("level"):
            what = "an RSRP in dBm, below 0" if in_dbm and mark >= 0 else "a level like the others"
            table.refuse(table[name] == mark, name, declare(mark, what))


def declare(mark: float, expected: str) -> str:
    """What was expected of a cell, and how to say that it holds a mark."""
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
    levels = table.matrix(table.of_kind("level"))
    zeros = np.bincount(levels.rows[levels.values == 0], minlength=len(table))
    return bool(zeros.sum() >= 3 and (zeros != 1).any())

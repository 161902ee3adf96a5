"""Which of a table's rows make one report."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from semiblind.arrays import BoolArray, IntArray
from semiblind.errors import UserError
from semiblind.measurements.tables.layouts import CARRIER
from semiblind.measurements.tables.ordering import (
    WHOLE,
    codes,
    codes_of,
    names,
    rows_before,
    ue_codes,
)
from semiblind.measurements.tables.table import Table

MOST_WINDOW_S = 0.1
"""A scanner stamps a sweep over up to 20 ms, and a phone its two radios some 40 ms apart."""
WINDOW_OF_PERIOD = 0.45
"""Rows half a period apart could as well belong to the next report."""


@dataclass(frozen=True)
class Lines:
    """The input's rows in time order, and the report that each is a part of."""

    table: Table
    report: IntArray

    def reports(self) -> Table:
        """A row for each, with its first line's time and the last value in each other column."""
        table, first = self.table, np.unique(self.report, return_index=True)[1]
        if len(first) == len(table):
            return table
        reports = replace(table.moved(self.report, first), noun="report")
        return reports.with_column("time", table["time"][first]) if "time" in table else reports


def join_lines(table: Table, window_s: float | None, *, across_carriers: bool) -> Lines:
    """From an ordered table. `across_carriers`: a report has a list of neighbours for each."""
    if table.layout.shape == "long":
        return Lines(table, _long_reports(table, window_s))
    if "time" not in table:
        return Lines(table, np.arange(len(table)))
    # First the rows of one instant, as those with no level belong to no other.
    apart = _ues_apart(table, table.any_filled(*WHOLE))
    instant = codes(apart, codes_of(table, "time", *CARRIER))
    parts = Lines(table, _runs(table, instant, _given_before(table, instant), 0)).reports()
    ue = _ues_apart(parts, parts.any_filled(*WHOLE) | ~parts.any_filled(*parts.of_kind("level")))
    before = _given_before(parts, codes(ue, codes_of(parts, *CARRIER)) if across_carriers else ue)
    report = _runs(parts, ue, before, window_s)
    is_again = pd.Index(codes(ue, parts["time"])).duplicated() & ~pd.Index(report).duplicated()
    hint = "" if table.heading("ue") else "; if they are other UEs', give --column ue=THEIRS"
    parts.note(is_again, f"with the time of an earlier one of that UE, kept as further ones{hint}")
    _note(table, report, len(table))
    return Lines(parts, report)


def _long_reports(table: Table, window_s: float | None) -> IntArray:
    ue = ue_codes(table)
    if table.has("report"):
        position = table.cells.keys() & {"x_m", "y_m", "lat", "lon"}
        if table.heading("report") in map(table.heading, position):
            return codes(ue, *map(table.numbers, position))
        return codes(ue, names(table, "report", ""))
    if "time" not in table:
        raise UserError(
            f"{table.source} has a row for each cell or beam, but nothing says which rows belong "
            "together; name that column with --column time=THEIRS or --column report=THEIRS, or "
            "give --column report=lat --column lat=lat for a report at each place"
        )
    before = rows_before(codes_of(table, "ue", "cluster", "cell", "beam", *CARRIER))
    report = _runs(table, ue, before, window_s)
    _note(table, report, codes(ue, table["time"]).max() + 1)
    return report


def _ues_apart(table: Table, is_alone: BoolArray) -> IntArray:
    """Numbers the UEs, with each row that joins no other as one of its own."""
    return codes(ue_codes(table), np.where(is_alone, np.arange(len(table)), -1))


def _note(table: Table, report: IntArray, unjoined: int) -> None:
    if (reports := report.max() + 1) < unjoined:
        joined = f"{len(table):,} rows make {reports:,} reports, each of rows close in time"
        table.notes.append(f"{joined}; --join-window-s sets how close")


def _given_before(table: Table, group: IntArray) -> IntArray:
    """The group's latest earlier row that fills one of a row's columns of levels, or -1."""
    latest, of_all = np.full(len(table), -1), rows_before(group)
    for cells in (table.cells[name] for name in table.of_kind("level")):
        before = of_all if len(cells.rows) == len(table) else rows_before(group[cells.rows])
        if cells.column.name == "serving_rsrp_dbm":
            # Some tools repeat it on every line.
            before = np.where(cells.values == cells.values[before], -1, before)
        latest[cells.rows] = np.maximum(latest[cells.rows], np.append(cells.rows, -1)[before])
    return latest


def _runs(table: Table, group: IntArray, before: IntArray, window_s: float | None) -> IntArray:
    """Numbers the reports. `before` is the last row that measured what each row measures."""
    time_s, first, previous = table["time"], np.arange(len(table)), rows_before(group)
    again_s = pd.Series(time_s - time_s[before]).where((before >= 0) & (time_s > time_s[before]))
    period_s = again_s.groupby(group).quantile(0.25).fillna(0).to_numpy()[group]
    usual_s = np.minimum(WINDOW_OF_PERIOD * period_s, MOST_WINDOW_S)
    windows_s = usual_s if window_s is None else window_s
    # The microsecond is for rounding: Unix times have no finer digit.
    earliest_s = time_s - windows_s - 1e-6 * np.sign(windows_s)
    # A scanner may find a beam twice in one sweep, so in a long table that starts no report.
    may_repeat = table.layout.shape == "long"
    for row in np.flatnonzero((previous >= 0) & (time_s[previous] >= earliest_s)):
        start = first[previous[row]]
        if time_s[start] >= earliest_s[row] and (may_repeat or start > before[row]):
            first[row] = start
    return codes(first)

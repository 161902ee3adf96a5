"""Which of a table's rows make one report."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from semiblind.arrays import FloatArray, IntArray
from semiblind.errors import UserError
from semiblind.measurements.reports import CARRIER, WHOLE, codes, names, rows_before, ue_codes
from semiblind.measurements.table import Table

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
    lines, rows = np.arange(len(table)), len(table)
    if "time" not in table:
        return Lines(table, lines)
    # First the rows of one instant, as those with no level belong to no other.
    apart = np.where(table.any_filled(*WHOLE), lines, -1)
    instant = codes(ue_codes(table), table["time"], _carrier(table), apart)
    table = Lines(table, _runs(instant, table["time"], 0, _given_before(table, instant))).reports()

    is_whole, time_s = table.any_filled(*WHOLE), table["time"]
    apart = np.where(
        is_whole | ~table.any_filled(*table.of_kind("level")), np.arange(len(table)), -1
    )
    ue = codes(ue_codes(table), apart)
    before = _given_before(table, codes(ue, _carrier(table)) if across_carriers else ue)
    joined = Lines(table, _runs(ue, time_s, _window_s(window_s, ue, time_s, before), before))
    is_again = pd.Index(codes(ue, time_s)).duplicated() & ~pd.Index(joined.report).duplicated()
    hint = "" if table.heading("ue") else "; if they are other UEs', give --column ue=THEIRS"
    table.note(
        is_again, f"with the time of an earlier report of that UE, kept as further ones{hint}"
    )
    _note(table, rows, joined.report, rows)
    return joined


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
    time_s = table["time"]
    before = rows_before(codes(ue, table.texts("cell"), table.texts("beam"), _carrier(table)))
    # A scanner may find a beam twice in one sweep, so that starts no new one.
    report = _runs(ue, time_s, _window_s(window_s, ue, time_s, before), np.full(len(ue), -1))
    _note(table, len(table), report, codes(ue, time_s).max() + 1)
    return report


def _note(table: Table, rows: int, report: IntArray, unjoined: int) -> None:
    if (reports := report.max() + 1) < unjoined:
        table.notes.append(
            f"{rows:,} rows make {reports:,} reports, each of rows that are close in time; "
            "--join-window-s sets how close"
        )


def _carrier(table: Table) -> IntArray:
    return codes(*map(table.texts, CARRIER))


def _given_before(table: Table, group: IntArray) -> IntArray:
    """The group's latest earlier row that fills one of a row's columns of levels, or -1."""
    latest = np.full(len(table), -1)
    for cells in (table.cells[name] for name in table.of_kind("level")):
        before = rows_before(group[cells.rows])
        if cells.column.name == "serving_rsrp_dbm":
            # Some tools repeat it on every line.
            before = np.where(cells.values == cells.values[before], -1, before)
        np.maximum.at(latest, cells.rows[before >= 0], cells.rows[before[before >= 0]])
    return latest


def _window_s(
    given_s: float | None, ue: IntArray, time_s: FloatArray, before: IntArray
) -> float | FloatArray:
    """By default, short beside the time after which the UE soon measures a thing again."""
    if given_s is not None:
        return given_s
    again_s = pd.Series(time_s - time_s[before]).where((before >= 0) & (time_s > time_s[before]))
    period_s = again_s.groupby(ue).quantile(0.25).fillna(0).to_numpy()[ue]
    return np.asarray(WINDOW_OF_PERIOD * period_s).clip(max=MOST_WINDOW_S)


def _runs(
    group: IntArray, time_s: FloatArray, window_s: float | FloatArray, before: IntArray
) -> IntArray:
    """A row joins its group's last report if that began within the window, and after `before`."""
    first, previous = np.arange(len(group)), rows_before(group)
    # The microsecond is for rounding: Unix times have no finer digit.
    earliest_s = time_s - window_s - 1e-6 * np.sign(window_s)
    for row in np.flatnonzero((previous >= 0) & (time_s[previous] >= earliest_s)):
        start = first[previous[row]]
        if time_s[start] >= earliest_s[row] and start > before[row]:
            first[row] = start
    return codes(first)

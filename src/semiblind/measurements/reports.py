"""Puts a table's rows in time order, and joins those of one UE and instant into a report."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from semiblind.arrays import BoolArray, FloatArray, IntArray
from semiblind.errors import UserError
from semiblind.measurements.columns import Column, spellings
from semiblind.measurements.table import Table, Values, each, filled
from semiblind.measurements.times import read_time_s

UE_COLUMNS = spellings(Column("ue"), "ue_id")

_HELD = ("serving_beam", "serving_ssb", "x_m", "y_m", "lat", "lon")
"""Tools write these only when they change."""
_CARRIER = ("band", "arfcn", "frequency_mhz")
_WHOLE = ["reported", "mmw_measured"]
"""A row that says what was measured is a whole report, as those of our own writers are."""


@dataclass(frozen=True)
class Lines:
    """The input's rows in time order, and the report that each is a part of."""

    table: Table
    report: IntArray

    def reports(self) -> Table:
        """A row for each, with its first line's time and the last value in each other column."""
        table, first = self.table, np.flatnonzero(~pd.Index(self.report).duplicated())
        if len(first) == len(table):
            return table
        if table.layout.shape != "long":
            table.notes.append(f"{len(table):,} rows make {len(first):,} reports, one per instant")
        reports = replace(table.moved(self.report, first), noun="report")
        return reports.with_column("time", table["time"][first]) if "time" in table else reports


def order_lines(table: Table, time_format: str | None) -> Lines:
    """Afterwards `ue` is whole, and `time` is whole and in seconds or is absent."""
    is_bare = ~table.any_filled([*table.levels(), "Class", *_WHOLE])
    is_idle = ~table.any_filled([*_HELD, *_CARRIER, *table.of_kind("id")])
    is_nobodys = ~table.any_filled(["ue"]) & table.has("ue")
    table = table.without(is_bare & (is_idle | is_nobodys), "no measurement")
    time_s = read_time_s(table, time_format)
    timeless = {name: cells for name, cells in table.cells.items() if name != "time"}
    table = replace(table, cells=timeless).with_column("ue", _ues(table))
    if time_s is not None:
        table.note(np.isnan(time_s), "with no time, given that of the row before")
        table = table.with_column("time", pd.Series(time_s).ffill().bfill().to_numpy())
        steps_s = pd.Series(table["time"]).groupby(codes(table["ue"])).diff()
        if table.layout.shape != "long":
            table.note(np.asarray(steps_s < 0), "older than the UE's row before, put in time order")
        table = table.take(np.argsort(table["time"], kind="stable"))
    ue = codes(table["ue"], *([table["cluster"]] if "cluster" in table else []))
    if table.layout.shape == "long":
        return Lines(_carried(table, ue, _HELD), _long_reports(table, ue))
    is_whole = table.any_filled(_WHOLE)
    if is_whole.all():
        return Lines(table, np.arange(len(table)))
    return Lines(_carried(table, ue, _HELD + _CARRIER), _spread_reports(table, ue, is_whole))


def codes(*columns: Values) -> IntArray:
    """Numbers each distinct combination of values, in the order of first appearance."""
    combined = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        code, distinct = pd.factorize(column)
        combined = pd.factorize(combined * len(distinct) + code)[0]
    return combined


def latest_row(counts: BoolArray, ue: IntArray) -> IntArray:
    """The same UE's latest row that counts, up to and with each row; -1 if there is none."""
    rows = pd.Series(np.where(counts, np.arange(len(counts)), -1))
    return np.asarray(rows.groupby(ue).cummax())


def carry(values: Values, ue: IntArray) -> Values:
    """Fills an empty cell from the same UE's rows before."""
    latest = latest_row(filled(values), ue)
    return np.where(latest < 0, values, values[latest])


def names(table: Table, name: str, default: str) -> Values:
    """A column of names. Every row needs one, unless its file has none at all."""
    values, file = table.texts(name), table.places[:, 0]
    is_named = np.isin(file, file[values != ""])
    table.refuse(is_named & (values == ""), name, "a name in every row")
    return np.where(is_named, values, default)


def common_fields(table: Table) -> Mapping[str, Any]:
    """The fields that every kind of recording has."""
    is_one_to_one = np.array_equal(table.row_of_input, np.arange(len(table)))
    return {
        "ue": table["ue"].tolist(),
        "time_s": table.numbers("time") if table.has("time") else None,
        "row_of_input": table.row_of_input if table.is_users and not is_one_to_one else None,
        "notes": tuple(table.notes),
        "source": table.source,
    }


def _ues(table: Table) -> Values:
    """Of several files, each is one UE, or has UEs of its own even where the names agree."""
    if len(table.files) == 1:
        return names(table, "ue", "ue-0")
    stems = [PurePath(file).name.removesuffix(".gz").rsplit(".", 1)[0] for file in table.files]
    if len(set(stems)) < len(stems):
        stems = [f"{stem}-{number}" for number, stem in enumerate(stems, 1)]
    file = table.places[:, 0]
    ue, stem = names(table, "ue", ""), np.array([s[-100:] for s in stems], dtype=object)[file]
    is_shared = pd.Series(file).groupby(codes(ue)).transform("nunique").to_numpy() > 1
    own = np.where(is_shared, stem + ":" + each(ue, lambda name: name[-99:]), ue)
    return np.where(ue == "", stem, own)


def _carried(table: Table, ue: IntArray, held: tuple[str, ...]) -> Table:
    for name in table.cells.keys() & held:
        table = table.with_column(name, carry(table[name], ue))
    return table


def _long_reports(table: Table, ue: IntArray) -> IntArray:
    if table.has("report"):
        return codes(ue, names(table, "report", ""))
    if "time" not in table:
        raise UserError(
            f"{table.source} has a row for each cell or beam, but nothing says which rows belong "
            "together; name that column with --column time=THEIRS or --column report=THEIRS"
        )
    return codes(ue, table["time"])


def _spread_reports(table: Table, ue: IntArray, is_whole: BoolArray) -> IntArray:
    """Lines of one instant are one report, until one gives a level that the report already has."""
    lines = np.arange(len(table))
    if "time" not in table:
        return lines
    instant = codes(ue, table["time"], np.where(is_whole, lines, -1))
    shared = np.flatnonzero(np.bincount(instant)[instant] > 1)
    turn = np.zeros(len(table), np.int64)
    for name in table.levels() if len(shared) else ():
        rows = shared[~np.isnan(table[name][shared])]
        turn[rows] = np.maximum(turn[rows], _turns(table[name][rows], instant[rows], name))
    turn = pd.Series(turn).groupby(instant).cummax().to_numpy()
    report = codes(instant, turn)
    again = (turn > 0) & ~pd.Index(report).duplicated()
    hint = "" if table.cells["ue"].heading else "; if they are other UEs', give --column ue=THEIRS"
    table.note(again, f"with the time of an earlier report of that UE, kept as further ones{hint}")
    return report


def _turns(levels: FloatArray, instant: IntArray, name: str) -> IntArray:
    """How often the column was given before in that instant."""
    if name == "serving_rsrp_dbm":
        # Some tools repeat it on every line.
        levels_before = pd.Series(levels).groupby(instant).shift()
        changed = levels_before.notna() & (levels_before != levels)
        return np.asarray(changed.groupby(instant).cumsum())
    return pd.Series(instant).groupby(instant).cumcount().to_numpy()

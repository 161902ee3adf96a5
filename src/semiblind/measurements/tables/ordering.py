"""Puts a table's rows in time order, and follows each UE through them."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import numpy as np
import pandas as pd

from semiblind.arrays import IntArray
from semiblind.measurements.tables.layouts import CARRIER
from semiblind.measurements.tables.table import Table, Values, each, filled
from semiblind.measurements.tables.times import read_time_s

_HELD = ("serving_beam", "serving_ssb", "x_m", "y_m", "lat", "lon")
"""Tools write these only when they change."""
WHOLE = ["reported", "mmw_measured"]
"""A row that says what was measured is a whole report, as those of our own writers are."""


def order_rows(table: Table, time_format: str | None) -> Table:
    """Afterwards `ue` is whole, and `time` is whole and in seconds or is absent."""
    is_bare = ~table.any_filled(*table.of_kind("level"), "Class", *WHOLE)
    is_idle = ~table.any_filled(*_HELD, *CARRIER, *table.of_kind("id"))
    is_nobodys = ~table.any_filled("ue") & table.has("ue")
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
    if table.layout.shape == "long" or not table.any_filled(*WHOLE).all():
        held = _HELD if table.layout.shape == "long" else _HELD + CARRIER
        for name in table.cells.keys() & held:
            table = table.with_column(name, carry(table[name], ue_codes(table)))
    return table


def ue_codes(table: Table) -> IntArray:
    """Numbers the UEs of each cluster."""
    return codes_of(table, "ue", "cluster")


def codes_of(table: Table, *names: str) -> IntArray:
    """As `codes`, for those of these columns that the table has."""
    return codes(np.zeros(len(table), int), *(table[name] for name in names if name in table))


def codes(*columns: Values | pd.Series) -> IntArray:
    """Numbers each distinct combination of values, in the order of first appearance."""
    combined = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        code, distinct = pd.factorize(column, use_na_sentinel=False)
        combined = pd.factorize(combined * len(distinct) + code)[0]
    return combined


def rows_before(group: IntArray) -> IntArray:
    """Each row's previous row of the same group; -1 at its first."""
    return pd.Series(np.arange(len(group))).groupby(group).shift(fill_value=-1).to_numpy()


def carry(values: Values, ue: IntArray) -> Values:
    """Fills an empty cell from the same UE's rows before."""
    rows = pd.Series(np.where(filled(values), np.arange(len(values)), -1))
    latest = np.asarray(rows.groupby(ue).cummax(), int)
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
        "notes": tuple(dict.fromkeys(table.notes)),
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

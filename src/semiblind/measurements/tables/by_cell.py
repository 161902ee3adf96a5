"""Layouts that name a cell beside each level: long tables, and ranked neighbours."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd

from semiblind.contracts.limits import MAX_BEAMS
from semiblind.errors import UserError
from semiblind.measurements.files.notation import as_text
from semiblind.measurements.tables.columns import Column
from semiblind.measurements.tables.joining import Lines
from semiblind.measurements.tables.layouts import CARRIER
from semiblind.measurements.tables.table import Cells, Table, counted, each

_NUMBERS = ("rsrp", "k_db", "arfcn", "frequency_mhz")


def read_readings(lines: Lines) -> pd.DataFrame:
    """A row for each level: its `report`, `line` and `place`, and the columns of a long table."""
    table, frames = lines.table, {}
    places: dict[str, dict[str, Cells]] = defaultdict(dict)
    for cells in table.cells.values():
        if cells.column.part:
            places[cells.column.place][cells.column.part] = cells
    of_line = pd.DataFrame({name: table[name] for name in table.cells.keys() & CARRIER})
    is_whole = table.any_filled("mmw_measured")
    for place, parts in places.items():
        if table.layout.shape == "ranked" and "cell" not in parts and "rsrp" in parts:
            raise UserError(
                f"{table.source} has {parts['rsrp'].column.heading} but no column that says whose "
                "level it is; give --column serving_beam=THEIRS or --column 'neighbour_*=THEIRS*'"
            )
        frame = pd.DataFrame({part: pd.Series(c.values, c.rows) for part, c in parts.items()})
        frame = frame.reindex(range(len(table))) if table.layout.shape == "long" else frame
        if table.layout.shape == "wide":
            # An AP goes by its number where it has no column of ids, or `record` saved a list.
            is_numbered = is_whole[frame.index] | ("cell" not in parts)
            cell = frame.reindex(columns=["cell"])["cell"].astype(object)
            frame["cell"] = cell.mask(cell.isna() & is_numbered, place.rpartition("_")[2])
        # A cell with no columns for its own carrier is on that of its row.
        frames[place] = frame if parts.keys() & CARRIER else frame.join(of_line)
    readings = pd.concat(frames, names=["place", "line"]).reset_index()
    for name in ("cell", "beam", "band"):
        readings[name] = readings[name].fillna("") if name in readings else ""
    readings = readings.assign(**{name: np.nan for name in _NUMBERS if name not in readings})
    carrier = readings["arfcn"].where(readings["arfcn"] >= 0, readings["frequency_mhz"])
    readings["carrier"] = each(carrier.to_numpy(), lambda n: "" if np.isnan(n) else as_text(n))
    readings["is_named"] = (readings["cell"] != "") | (readings["beam"] != "")
    readings["is_heard"] = np.isfinite(readings["rsrp"]) & readings["is_named"]
    readings["report"] = lines.report[readings["line"]]
    is_nameless = np.isfinite(readings["rsrp"]) & ~readings["is_named"]
    _note(table, readings["line"][is_nameless], "no cell is named beside it")
    return readings


def by_carrier(readings: pd.DataFrame) -> pd.DataFrame:
    """With PCI@ARFCN for a cell if there are several carriers: a PCI is unique only on one."""
    if len(set(readings["carrier"][readings["is_heard"]].unique()) - {""}) < 2:
        return readings
    cell, carrier = readings["cell"], completed(readings, "carrier")
    return readings.assign(cell=cell.mask((cell != "") & (carrier != ""), cell + "@" + carrier))


def completed(readings: pd.DataFrame, name: str) -> "pd.Series[str]":
    """An empty beam or carrier is the cell's only one, if it has just one elsewhere."""
    given = readings[name].mask(readings[name] == "").groupby(readings["cell"])
    return readings[name].mask(given.transform("nunique") == 1, given.transform("first"))


def spread(table: Table, readings: pd.DataFrame, prefixes: dict[str, str], noun: str) -> Table:
    """With columns for each `name`, of its strongest reading in each report.

    `prefixes` start the columns' names, by the part of a reading that they hold.
    """
    if (count := readings["name"].nunique()) > MAX_BEAMS:
        raise UserError(f"{table.source} has {count:,} {noun}; the limit is {MAX_BEAMS:,}")
    readings = readings[["report", "name", "beam", "is_heard", *prefixes]]
    readings = readings.sort_values(["report", "rsrp"], ascending=[True, False])
    is_repeat = readings.duplicated(["report", "name", "beam"]) & readings["is_heard"]
    reason = "the report has a stronger one for the same cell or beam"
    _note(table, readings["report"][is_repeat], reason)
    readings, cells = readings.drop_duplicates(["report", "name"]), dict(table.cells)
    for name, own in readings.groupby("name"):
        for part, prefix in prefixes.items():
            column = Column(f"{prefix}{name}", "level" if part == "rsrp" else "number")
            cells[column.name] = Cells.of(column, own["report"].to_numpy(), own[part].to_numpy())
    return replace(table, cells=cells)


def _note(table: Table, rows: "pd.Series[int]", reason: str) -> None:
    if len(rows):
        first = table.place(rows.min())
        table.notes.append(counted(len(rows), f"left out: {reason}", first, "level"))

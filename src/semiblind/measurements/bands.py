"""The two bands of a decoupling table in any layout, as levels by AP."""

import re
from dataclasses import dataclass

import numpy as np

from semiblind.arrays import BoolArray
from semiblind.contracts.limits import MAX_APS
from semiblind.errors import UserError
from semiblind.measurements.columns import Column, fold, tidy
from semiblind.measurements.readings import Readings, picked, read_readings
from semiblind.measurements.records import RecordedLevels
from semiblind.measurements.reports import Lines
from semiblind.measurements.table import Table, empty_rows
from semiblind.names import natural_order

MAX_NAMED_APS = 4096
"""In a file. One report still has at most `MAX_APS`."""

_NUMBERED = re.compile(r"(k|p|id)_(sub6|mmw)_cell_(\d{1,18})")
_NAMED = re.compile(r"(k|p)[\s_-](sub6|mmw)[\s_-]cell[\s_-](.+)", re.IGNORECASE)


def per_numbered_ap(heading: str) -> Column | None:
    match = _NUMBERED.fullmatch(fold(heading))
    return match and _column(match[1], match[2], str(int(match[3])))


def per_named_ap(heading: str) -> Column | None:
    match = _NAMED.fullmatch(tidy(heading))
    return match and _column(match[1], match[2], match[3])


def _column(quantity: str, band: str, ap: str) -> Column:
    name = f"{quantity.upper()}_{band.lower()}_cell_{ap}"
    if quantity == "id":
        return Column(name, "id")
    return Column(name, "level" if quantity in "pP" else "number")


@dataclass(frozen=True)
class Bands:
    table: Table
    """A row for each report."""
    sub6: RecordedLevels | None
    mmwave: RecordedLevels | None
    """In both, `measured` says which rows have a level or a mark for no signal."""


def read_bands(lines: Lines) -> Bands:
    if lines.table.layout.shape == "wide":
        table = lines.reports()
        aps = {band: _aps(table, band) for band in ("sub6", "mmw")}
        is_named = aps["mmw"] not in ([], aps["sub6"]) or not all(map(str.isdigit, aps["sub6"]))
        is_named |= any(name.startswith("ID_") for name in table.values)
        return Bands(table, *(_from_columns(table, band, aps[band], is_named) for band in aps))
    table, readings = read_readings(lines, with_bands=True)
    is_unplaced = np.isnan(readings.is_mmwave) & np.isfinite(readings.rsrp_dbm)
    if is_unplaced.any():
        ranked = ", and for each neighbour the same as neighbour_band_N and so on"
        raise UserError(
            f"{table.place(int(readings.report[is_unplaced].min()))}: nothing says which band a "
            "level is of; expected a column band, arfcn or frequency_mhz"
            + ranked
            * (table.layout.shape == "ranked")
        )
    # Unlike an unused place in a list, a line of its own says that the band was measured.
    is_given = ~np.isnan(readings.rsrp_dbm) | (table.layout.shape == "long")
    bands = (readings[is_given & (readings.is_mmwave == band)] for band in (0, 1))
    return Bands(table, *(_from_readings(table, band) for band in bands))


def _aps(table: Table, band: str) -> list[str]:
    """Those that have a column of levels, in the order of their numbers."""
    aps = {
        quantity: [n.split("_", 3)[3] for n in table.values if n.startswith(f"{quantity}_{band}_")]
        for quantity in "PK"
    }
    for ap in aps["K"]:
        if ap not in aps["P"] and table.has(f"K_{band}_cell_{ap}"):
            raise UserError(f"{table.source} has K_{band}_cell_{ap} but no P_{band}_cell_{ap}")
    if len(aps["P"]) > MAX_APS:
        count = len(aps["P"])
        raise UserError(f"{table.source} has columns for {count} APs; the limit is {MAX_APS}")
    return natural_order(aps["P"])


def _from_columns(table: Table, band: str, aps: list[str], is_named: bool) -> RecordedLevels | None:
    if not aps:
        return None
    rsrp_dbm, k_db = (table.matrix([f"{part}_{band}_cell_{ap}" for ap in aps]) for part in "PK")
    ids = [f"ID_{band}_cell_{ap}" for ap in aps]
    if any(name in table for name in ids):
        # An AP with no column of ids goes by its number.
        cells = [
            table[i] if i in table else [ap] * len(table) for i, ap in zip(ids, aps, strict=True)
        ]
        cell, rows = np.array(cells, dtype=object).T.ravel(), np.arange(len(table)).repeat(len(aps))
        nothing = np.full(len(rows), np.nan)
        no_beam = np.full(len(rows), "", dtype=object)
        places = Readings(
            rows, cell, no_beam, rsrp_dbm.ravel(), k_db.ravel(), rows < 0, nothing, nothing
        )
        return _from_readings(table, places[~np.isnan(places.rsrp_dbm)])
    measured = ~empty_rows(rsrp_dbm)
    k_db[np.isinf(rsrp_dbm)] = rsrp_dbm[np.isinf(rsrp_dbm)] = np.nan
    return RecordedLevels(
        rsrp_dbm, None if np.isnan(k_db).all() else k_db, aps if is_named else None, measured
    )


def _from_readings(table: Table, readings: Readings) -> RecordedLevels:
    """An AP is a cell, at the level of its strongest beam."""
    measured: BoolArray = np.zeros(len(table), bool)
    measured[readings.report] = True
    readings = readings.by_carrier().heard(table)
    names = np.where(readings.cell != "", readings.cell, "1")
    aps, index = readings.spread(table, names, MAX_NAMED_APS, "APs in one band")
    if not aps:
        return RecordedLevels(np.full((len(table), 1), np.nan), None, ["1"], measured)
    if (crowded := (index >= 0).sum(axis=1) > MAX_APS).any():
        raise UserError(
            f"{table.place(int(crowded.argmax()))}: more than {MAX_APS} APs in one band"
        )
    k_db = None if np.isnan(readings.k_db).all() else picked(readings.k_db, index)
    return RecordedLevels(picked(readings.rsrp_dbm, index), k_db, aps, measured)

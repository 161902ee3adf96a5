"""The two bands of a decoupling table in any layout, as levels by AP."""

import re
from dataclasses import dataclass, replace

import numpy as np

from semiblind.arrays import BoolArray, FloatArray, IntArray
from semiblind.contracts.limits import MAX_APS
from semiblind.errors import UserError
from semiblind.measurements.columns import Column, fold, tidy
from semiblind.measurements.joining import Lines
from semiblind.measurements.readings import Readings, read_readings
from semiblind.measurements.records import RecordedLevels
from semiblind.measurements.sparse import SparseLevels
from semiblind.measurements.table import Table
from semiblind.names import natural_order

MAX_NAMED_APS = 4096
"""In a file. One report still has at most `MAX_APS`."""

_QUANTITIES = {"cell": "ID", "rsrp": "P", "k_db": "K"}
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
        is_named |= any(name.startswith("ID_") for name in table.cells)
        return Bands(table, *(_from_columns(table, band, aps[band], is_named) for band in aps))
    table, readings = read_readings(lines, with_bands=True)
    is_unplaced = np.isnan(readings.is_mmwave) & np.isfinite(readings.rsrp_dbm)
    if is_unplaced.any():
        raise UserError(
            f"{table.place(int(readings.report[is_unplaced].min()))}: nothing says which band a "
            "level is of; expected it in a column band, arfcn or frequency_mhz, or in a "
            "neighbour's own, such as neighbour_band_N"
        )
    if table.layout.shape == "long":
        table.pass_over("serving", "serving_beam", "serving_rsrp_dbm")
    # Unlike an unused place in a list, a line of its own says that the band was measured.
    is_given = ~np.isnan(readings.rsrp_dbm) | (table.layout.shape == "long")
    bands = (readings[is_given & (readings.is_mmwave == band)] for band in (0, 1))
    return Bands(table, *(_from_readings(table, band) for band in bands))


def _aps(table: Table, band: str) -> list[str]:
    """Those that have a column of levels, in the order of their numbers."""
    aps = {
        quantity: [n.split("_", 3)[3] for n in table.cells if n.startswith(f"{quantity}_{band}_")]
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
    if any(f"ID_{band}_cell_{ap}" in table for ap in aps):
        return _from_readings(table, Readings.joined([_place(table, band, ap) for ap in aps]))
    levels = [f"P_{band}_cell_{ap}" for ap in aps]
    k_db = SparseLevels.of_columns(len(table), (_k_db(table, name) for name in levels))
    return RecordedLevels(
        table.matrix(levels),
        k_db if len(k_db.values) else None,
        aps if is_named else None,
        table.any_filled(levels),
    )


def _k_db(table: Table, level: str) -> tuple[IntArray, FloatArray]:
    """An AP's rows and K-factors. One that was not heard has none."""
    rows = np.flatnonzero(~np.isinf(table[level]))
    return rows, table.numbers(f"K{level[1:]}")[rows]


def _place(table: Table, band: str, place: str) -> Readings:
    """The readings of one place in the rows' lists of APs."""
    ours = {part: f"{q}_{band}_cell_{place}" for part, q in _QUANTITIES.items()}
    readings = Readings.of(table, np.arange(len(table)), ours.get)
    # An AP goes by its number where it has no column of ids, or `record` saved a list.
    is_numbered = table.any_filled(["mmw_measured"]) | (ours["cell"] not in table)
    cell = np.where(is_numbered & ~readings.is_named, place, readings.cell)
    return replace(readings, cell=cell)[~np.isnan(readings.rsrp_dbm)]


def _from_readings(table: Table, readings: Readings) -> RecordedLevels:
    """An AP is a cell, at the level of its strongest beam."""
    measured: BoolArray = np.zeros(len(table), bool)
    measured[readings.report] = True
    readings = readings.by_carrier().heard(table)
    names = np.where(readings.cell != "", readings.cell, "1")
    aps = readings.by_name(table, names, MAX_NAMED_APS, "APs in one band") or {"1": readings.report}
    rsrp_dbm = readings.matrix(table, readings.rsrp_dbm, aps.values())
    if (crowded := rsrp_dbm.counts() > MAX_APS).any():
        place = table.place(int(crowded.argmax()))
        raise UserError(f"{place}: the report has more than {MAX_APS} APs in one band, the limit")
    k_db = readings.matrix(table, readings.k_db, aps.values())
    return RecordedLevels(rsrp_dbm, k_db if len(k_db.values) else None, list(aps), measured)

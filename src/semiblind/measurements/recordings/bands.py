"""The two bands of a decoupling table in any layout, as levels by AP."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from semiblind.contracts.limits import MAX_APS
from semiblind.errors import UserError
from semiblind.measurements.files.notation import MISSING
from semiblind.measurements.recordings import RecordedLevels
from semiblind.measurements.rrc.standard import FIRST_FR2_ARFCN
from semiblind.measurements.tables.by_cell import by_carrier, read_readings, spread
from semiblind.measurements.tables.joining import Lines
from semiblind.measurements.tables.table import NOT_HEARD, Table, cell_error, each
from semiblind.names import natural_order

FR2_FROM_MHZ, FR2_BANDS = 24_250, range(257, 513)
"""Where mmWave starts (TS 38.104, table 5.2-2)."""

_BANDS = ("sub6", "mmw")
_BAND_WORDS = {
    **dict.fromkeys(["sub6", "sub-6", "fr1", "low", "mid", "lte", "4g"], False),
    **dict.fromkeys(["mmwave", "mmw", "fr2", "high"], True),
}
_BAND = re.compile(r"(?:nr|lte|band)?\s*[nb]?(\d+(?:[.,]\d+)?)\s*(ghz|mhz)?")
_WHICH_BAND = (
    "sub6 or mmwave, a 3GPP band such as n78 or n260, or a frequency such as 28 GHz; or a column "
    "arfcn or frequency_mhz, to say which band a level is of"
)


def read_bands(lines: Lines) -> tuple[Table, RecordedLevels | None, RecordedLevels | None]:
    """A row for each report, and its bands. `measured`: it has a level, or a mark for none."""
    table = lines.table
    for name in [name for name in table.cells if name.startswith("K_") and table.has(name)]:
        if (level := f"P{name[1:]}") not in table:
            raise UserError(f"{table.source} has {name} but no {level}")
        # An AP that was not heard has no K-factor.
        table = table.with_column(name, np.where(np.isinf(table[level]), np.nan, table[name]))
    lines = replace(lines, table=table)
    has_columns = table.layout.shape == "wide" and not table.of_kind("id")
    table = lines.reports() if has_columns else _with_ap_columns(lines)
    levels = [name for name in table.cells if name.startswith("P_")]
    table = table.without(~table.any_filled(*levels, "mmw_measured"), "no measurement")
    places = [name.split("_", 3) for name in natural_order(levels)]
    sub6, mmwave = ([ap for _, own, _, ap in places if own == band] for band in _BANDS)
    if has_columns and (count := max(len(sub6), len(mmwave))) > MAX_APS:
        raise UserError(f"{table.source} has columns for {count} APs; the limit is {MAX_APS}")
    is_list = has_columns and mmwave in ([], sub6) and all(map(str.isdigit, sub6))
    return table, _band(table, "sub6", sub6, is_list), _band(table, "mmw", mmwave, is_list)


def _band(table: Table, band: str, aps: list[str], is_list: bool) -> RecordedLevels | None:
    if not aps:
        return None
    levels = [f"P_{band}_cell_{ap}" for ap in aps]
    rsrp_dbm, k_db = table.matrix(levels), table.matrix(f"K{name[1:]}" for name in levels)
    if (crowded := rsrp_dbm.counts() > MAX_APS).any():
        place = table.place(int(crowded.argmax()))
        raise UserError(f"{place}: the report has more than {MAX_APS} APs in one band, the limit")
    names, measured = None if is_list else aps, table.any_filled(*levels)
    return RecordedLevels(rsrp_dbm, k_db if len(k_db.values) else None, names, measured)


def _with_ap_columns(lines: Lines) -> Table:
    """An AP is a cell, at the level of its strongest beam."""
    table, readings = lines.reports(), read_readings(lines)
    if table.layout.shape == "long":
        table.pass_over("serving", "serving_beam", "serving_rsrp_dbm")
    else:
        # Unlike a line of its own, an unused place in a list does not say that a band was measured.
        readings = readings[readings["rsrp"].notna()]
    is_mmwave = _which_band(lines.table, readings)
    table = replace(table, cells={n: c for n, c in table.cells.items() if not c.column.part})
    for number, band in enumerate(_BANDS):
        own = by_carrier(readings[is_mmwave == number])
        name = own["cell"].replace("", "1").where(own["is_heard"])
        # Any column will do to say that the band was measured, and a band has at least one.
        first = next(iter(name.dropna()), "1")
        own = own.assign(name=name.fillna(first))
        own.loc[name.isna(), ["rsrp", "k_db"]] = NOT_HEARD, np.nan
        table = table.with_column(f"P_{band}_cell_{first}", table.numbers(""))
        prefixes = {"rsrp": f"P_{band}_cell_", "k_db": f"K_{band}_cell_"}
        table = spread(table, own, prefixes, "APs in one band")
    return table


def _which_band(table: Table, readings: pd.DataFrame) -> "pd.Series[float]":
    """1 for mmWave, 0 for the low band, and NaN where a reading with no level does not say."""
    if table.layout.shape == "wide":
        return readings["place"].str.startswith("mmw").astype(float)
    mhz, arfcn = readings["frequency_mhz"], readings["arfcn"]
    is_mmwave = pd.Series(each(readings["band"].to_numpy(), _is_mmwave), readings.index, float)
    is_mmwave = is_mmwave.mask(arfcn >= 0, 1.0 * (arfcn >= FIRST_FR2_ARFCN))
    is_mmwave = is_mmwave.mask(mhz > 0, 1.0 * (mhz >= FR2_FROM_MHZ))
    is_given = np.isfinite(readings["rsrp"]) | ~readings["band"].str.casefold().isin(MISSING)
    for line, band in readings.loc[is_given & is_mmwave.isna(), ["line", "band"]].to_numpy():
        raise cell_error(table.place(line), "band", band, _WHICH_BAND)
    return is_mmwave


def _is_mmwave(band: str) -> float | None:
    if not (match := _BAND.fullmatch(band.casefold())):
        return _BAND_WORDS.get(band.casefold().replace(" ", ""))
    number = float(match[1].replace(",", "."))
    if match[2] is None and number <= FR2_BANDS[-1]:
        return number in FR2_BANDS
    return number * (1000 if match[2] == "ghz" else 1) >= FR2_FROM_MHZ

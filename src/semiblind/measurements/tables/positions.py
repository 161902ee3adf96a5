"""Positions in metres, from `x_m` and `y_m` or from `lat` and `lon`."""

import numpy as np
import pandas as pd
import pymap3d  # type: ignore[import-untyped]

from semiblind.arrays import FloatArray, IntArray
from semiblind.errors import UserError
from semiblind.measurements.tables.table import Table

_TILE_DEG = 4
_CORNER_LON_LAT_DEG = np.array([2.55, 2.75])
"""Of one tile. It puts the edges between most large cities, and off the round numbers."""


def read_position_m(table: Table) -> FloatArray | None:
    """(rows, 2), east and north.

    Degrees count from the middle of one tile of a fixed grid, that with the most rows. So a place
    has the same metres in every file of its region, and they are small enough for float32.
    """
    degrees = _degrees(table)
    if degrees is None:
        table.pass_over("lat", "lon")
        return _pair(table, "x_m", "y_m")
    table.note((table["lon"] == 0) & (table["lat"] == 0), "at 0 N 0 E, taken as no position")
    tiles = pd.DataFrame(np.floor((degrees - _CORNER_LON_LAT_DEG) / _TILE_DEG))
    lon, lat = _CORNER_LON_LAT_DEG + (np.array(tiles.value_counts().idxmax()) + 0.5) * _TILE_DEG
    return _east_north_m(degrees, np.array([lon, np.clip(lat, -90, 90)]))


def read_steps_m(table: Table, before: IntArray) -> FloatArray | None:
    """(rows, 2): the way east and north from each row's `before`."""
    if (degrees := _degrees(table)) is not None:
        steps_m = _east_north_m(degrees, degrees[before])
    elif (metres := _pair(table, "x_m", "y_m")) is not None:
        steps_m = metres - metres[before]
    else:
        return None
    return np.where(before[:, None] >= 0, steps_m, np.nan)


def _degrees(table: Table) -> FloatArray | None:
    """(rows, 2): longitude and latitude, unless the table has metres."""
    metres, degrees = _pair(table, "x_m", "y_m"), None
    if metres is None or len(table.files) > 1:
        degrees = _pair(table, "lon", "lat")
    if degrees is None:
        return None
    # A receiver with no fix writes zeros.
    degrees[(degrees == 0).all(axis=1) | np.isnan(degrees).any(axis=1)] = np.nan
    if metres is None:
        return None if np.isnan(degrees).all() else degrees
    file = table.places[:, 0]
    if not np.isin(file[np.isfinite(degrees[:, 0])], file[np.isfinite(metres[:, 0])]).all():
        raise UserError(f"{table.source}: some files have metres and others degrees; use one kind")
    return None


def _pair(table: Table, first: str, second: str) -> FloatArray | None:
    for present, absent in ((first, second), (second, first)):
        if present in table and absent not in table:
            raise UserError(f"{table.source} has the column {present} but not {absent}")
    if table.has(first) or table.has(second):
        return np.column_stack([table[first], table[second]])
    return None


def _east_north_m(lon_lat_deg: FloatArray, origin_deg: FloatArray) -> FloatArray:
    (lon, lat), (origin_lon, origin_lat) = lon_lat_deg.T, origin_deg.T
    east_m, north_m, _ = pymap3d.geodetic2enu(lat, lon, 0, origin_lat, origin_lon, 0)
    return np.column_stack([east_m, north_m])

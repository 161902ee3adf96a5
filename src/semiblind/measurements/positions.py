"""Positions in metres, from `x_m` and `y_m` or from `lat` and `lon`."""

import numpy as np

from semiblind.arrays import FloatArray
from semiblind.errors import UserError
from semiblind.measurements.columns import METRES, Column
from semiblind.measurements.table import Table

POSITION_COLUMNS = {
    "x_m": Column("x_m", METRES),
    "y_m": Column("y_m", METRES),
    **dict.fromkeys(["lat", "latitude"], Column("lat", (-90, 90))),
    **dict.fromkeys(["lon", "lng", "longitude"], Column("lon", (-180, 360))),
}

_WGS84_RADIUS_M = 6_378_137.0
_WGS84_ECCENTRICITY_SQUARED = 6.694_379_990_14e-3


def read_position_m(table: Table) -> FloatArray | None:
    """(rows, 2), east and north. Degrees count from the first row that has both."""
    metres = _pair(table, "x_m", "y_m")
    if metres is not None:
        return metres
    degrees = _pair(table, "lon", "lat")
    if degrees is None:
        return None
    origin = degrees[np.isfinite(degrees).all(axis=1).argmax()]
    return _east_north_m(degrees, origin)


def _pair(table: Table, first: str, second: str) -> FloatArray | None:
    for present, absent in ((first, second), (second, first)):
        if present in table.numbers and absent not in table.numbers:
            raise UserError(f"{table.source} has the column {present} but not {absent}")
    if first not in table.numbers:
        return None
    pair = np.column_stack([table.numbers[first], table.numbers[second]])
    return None if np.isnan(pair).all() else pair


def _east_north_m(lon_lat_deg: FloatArray, origin_deg: FloatArray) -> FloatArray:
    """Scales angles by the WGS 84 ellipsoid's radii of curvature at the origin."""
    latitude = np.radians(origin_deg[1])
    flattening = 1 - _WGS84_ECCENTRICITY_SQUARED * np.sin(latitude) ** 2
    east_radius_m = _WGS84_RADIUS_M * np.cos(latitude) / np.sqrt(flattening)
    north_radius_m = _WGS84_RADIUS_M * (1 - _WGS84_ECCENTRICITY_SQUARED) / flattening**1.5
    offset_deg = (lon_lat_deg - origin_deg + 180) % 360 - 180
    return np.asarray(np.radians(offset_deg) * [east_radius_m, north_radius_m])

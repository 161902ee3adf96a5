"""Requests as rows of numbers: the thesis's features (section 5.2), and the bearing."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from semiblind.arrays import FloatArray
from semiblind.contracts.beams import Request
from semiblind.models.compiled import compiled

NUMBERS = (
    "x_m",
    "y_m",
    "distance_m",
    "serving_rsrp_dbm",
    "speed_mps",
    "cqi",
    "time_in_beam_s",
    "rsrp_change_db",
    "distance_change_m",
    "x_change_m",
    "y_change_m",
)
FEATURES = (*NUMBERS, "serving_beam", "previous_beam", "bearing")
SERVING, PREVIOUS, BEARING = range(len(NUMBERS), len(FEATURES))


def request_row(request: Request, beam_numbers: Mapping[str, int]) -> tuple[Any, ...]:
    """FEATURES but the bearing, with None for a missing value and -1 for a beam never seen."""
    number, get = cast(Mapping[Any, int], beam_numbers).get, request.get
    return (*map(get, NUMBERS), number(get("serving_beam"), -1), number(get("previous_beam"), -1))


def feature_matrix(
    requests: Sequence[Request], beam_numbers: Mapping[str, int], origin_m: FloatArray
) -> FloatArray:
    """(requests, FEATURES) in float32, with NaN for a missing value or a beam never seen."""
    values: list[Any] = []
    for request in requests:
        values += request_row(request, beam_numbers)
    rows = np.array(values, dtype=np.float64).reshape(len(requests), BEARING)
    return row_features(rows, origin_m, len(beam_numbers))


@compiled
def row_features(rows: FloatArray, origin_m: FloatArray, beams: int) -> FloatArray:
    """The same for rows that start with a `request_row`, and a model that knows so many beams."""
    features = np.empty((len(rows), BEARING + 1), np.float32)
    for at in range(len(rows)):
        for column in range(BEARING):
            is_unknown = column >= SERVING and not 0 <= rows[at, column] < beams
            features[at, column] = np.nan if is_unknown else rows[at, column]
        # Map coordinates run to millions of metres, where float32 steps by half a metre.
        east, north = rows[at, 0] - origin_m[0], rows[at, 1] - origin_m[1]
        features[at, 0], features[at, 1] = east, north
        features[at, BEARING] = np.arctan2(north, east)
    return features


def locate_site(requests: Sequence[Request]) -> FloatArray:
    """(2,) east and north: where the distances put the site, or else the middle of the UEs.

    Positions may count from any origin, but a bearing says most when taken from the site.
    """
    rows = [(each.get("x_m"), each.get("y_m"), each.get("distance_m")) for each in requests]
    known = np.array(rows, dtype=np.float64).reshape(-1, 3)
    known = known[~np.isnan(known[:, :2]).any(axis=1)]
    if not len(known):
        return np.zeros(2)
    middle: FloatArray = np.median(known[:, :2], axis=0)
    known = known[~np.isnan(known[:, 2])]
    if len(known) < 3:
        return middle
    position, distance = known[:, :2] - middle, known[:, 2]
    # |position - site|^2 = distance^2 + height^2 is linear in the site and one constant.
    terms = np.column_stack([2 * position, np.ones(len(known))])
    site = np.linalg.lstsq(terms, (position**2).sum(axis=1) - distance**2)[0][:2]
    return middle + site if np.hypot(*site) <= 2 * distance.max() else middle

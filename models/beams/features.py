"""Requests as rows of numbers: the thesis's features (section 5.2), and the bearing."""

from collections.abc import Mapping, Sequence
from typing import Any, cast

import numpy as np

from semiblind.arrays import FloatArray
from semiblind.contracts.beams import Request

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


def feature_matrix(
    requests: Sequence[Request], beam_numbers: Mapping[str, int], origin_m: FloatArray
) -> FloatArray:
    """(requests, FEATURES) in float32, with NaN for a missing value or a beam never seen."""
    number = cast(Mapping[str | None, int], beam_numbers).get
    values: list[Any] = []
    for request in requests:
        values += map(request.get, NUMBERS)
        values += (number(request["serving_beam"]), number(request.get("previous_beam")), None)
    matrix = np.array(values, dtype=np.float64).reshape(len(requests), len(FEATURES))
    # Map coordinates run to millions of metres, where float32 steps by half a metre.
    matrix[:, :2] -= origin_m
    matrix[:, -1] = np.arctan2(matrix[:, 1], matrix[:, 0])
    return matrix.astype(np.float32)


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

"""Requests as numbers: the thesis's features (section 5.2), the bearing, and last levels."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate, chain, repeat
from typing import Any, NamedTuple

import numpy as np

from semiblind.arrays import FloatArray, IntArray
from semiblind.contracts.beams import Request
from semiblind.models.compiled import compiled, records_of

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
LEADER, LEAD_DB, LEADER_STEP, FIRST_LEVEL = range(len(FEATURES), len(FEATURES) + 4)
"""With last levels: the strongest other beam, its lead over the serving one in dB and in beam
numbers, and then the level of each of a model's `level_beams`."""
NO_LEVEL_BEAMS = np.zeros(0, np.uint16)

REQUEST = np.dtype([(name, "f8") for name in (*NUMBERS, "serving", "previous")])
"""A missing value is NaN, and a beam with no number is -1."""
LEVEL = np.dtype([("beam", "i8"), ("dbm", "f8")])
"""NaN was measured and not heard."""

Levels = Mapping[str, float | None]
Numbering = Callable[[Any, int], int]
"""A beam's number, like a dict's `get`."""

_UNMEASURED_DBM = -200.0


class Table(NamedTuple):
    """Requests, and some levels for each."""

    requests: Any
    levels: Any
    starts: Any
    """Of each request's levels, and the end of the last one's."""


def table_of(requests: Sequence[Request], levels: Sequence[Levels], number: Numbering) -> Table:
    """`levels` has an entry for each request."""
    values: list[Any] = []
    for request in requests:
        values += map(request.get, NUMBERS)
        values += number(request["serving_beam"], -1), number(request.get("previous_beam"), -1)
    return Table(records_of(values, REQUEST), *levels_of(levels, number))


def levels_of(levels: Sequence[Levels], number: Numbering) -> tuple[Any, IntArray]:
    """The `levels` and `starts` of a table."""
    starts = np.array([0, *accumulate(map(len, levels))])
    records = np.empty(starts[-1], LEVEL)
    records["beam"] = np.fromiter(map(number, chain(*levels), repeat(-1)), np.int64)
    records["dbm"] = np.fromiter(chain(*[each.values() for each in levels]), np.float64)
    return records, starts


def feature_matrix(
    requests: Sequence[Request],
    beam_numbers: Mapping[str, int],
    origin_m: FloatArray,
    level_beams: IntArray = NO_LEVEL_BEAMS,
) -> FloatArray:
    """(requests, features) in float32, with NaN for a missing value or a beam never seen."""
    table = table_of(requests, [each.get("rsrp_dbm") or {} for each in requests], beam_numbers.get)
    return table_features(table, np.arange(len(beam_numbers)), origin_m, level_beams)


def table_features(
    table: Table, to_model: IntArray, origin_m: FloatArray, level_beams: IntArray
) -> FloatArray:
    """The same for a table. `to_model` has a model's number for each of its beams, or -1."""
    numbers = table.requests.view(np.float64).reshape(len(table.requests), -1)
    return _features(tuple(table), numbers, to_model, origin_m, level_beams)


@compiled
def _features(
    table: Any, numbers: Any, to_model: Any, origin_m: Any, level_beams: Any
) -> FloatArray:
    requests, levels, starts = table
    width = FIRST_LEVEL + len(level_beams) if len(level_beams) else BEARING + 1
    features = np.full((len(requests), width), np.nan, np.float32)
    for at in range(len(requests)):
        request, row = requests[at], features[at]
        for column in range(SERVING):
            row[column] = numbers[at, column]
        for column, beam in ((SERVING, request.serving), (PREVIOUS, request.previous)):
            if beam >= 0 and to_model[int(beam)] >= 0:
                row[column] = to_model[int(beam)]
        # Map coordinates run to millions of metres, where float32 steps by half a metre.
        east, north = request.x_m - origin_m[0], request.y_m - origin_m[1]
        row[0], row[1], row[BEARING] = east, north, np.arctan2(north, east)
        if not len(level_beams):
            continue
        for column in range(len(level_beams)):
            is_serving = level_beams[column] == row[SERVING]
            row[FIRST_LEVEL + column] = request.serving_rsrp_dbm if is_serving else _UNMEASURED_DBM
        for level in levels[starts[at] : starts[at + 1]]:
            beam = to_model[level.beam] if level.beam >= 0 else -1
            if beam < 0 or level.beam == request.serving or np.isnan(level.dbm):
                continue
            if not level.dbm - request.serving_rsrp_dbm <= row[LEAD_DB]:
                row[LEADER], row[LEAD_DB] = beam, level.dbm - request.serving_rsrp_dbm
                row[LEADER_STEP] = beam - row[SERVING]
            for column in range(len(level_beams)):
                if level_beams[column] == beam:
                    row[FIRST_LEVEL + column] = level.dbm
    return features


def commonest_levels(requests: Sequence[Request], beams: Sequence[str], most: int) -> IntArray:
    """The numbers of the beams that requests most often bring a level for."""
    numbers = {beam: number for number, beam in enumerate(beams)}
    brought = Counter(
        numbers[beam]
        for request in requests
        for beam, level in (request.get("rsrp_dbm") or {}).items()
        if level is not None and beam in numbers
    )
    return np.array([number for number, _ in brought.most_common(most)], np.uint16)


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

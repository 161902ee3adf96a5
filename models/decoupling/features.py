"""A batch of 2.6 GHz measurements as arrays, whether they name their APs or list them."""

from collections.abc import Iterable, Sequence
from itertools import repeat
from typing import Any

import numpy as np

from semiblind.arrays import FloatArray, IntArray
from semiblind.contracts.limits import MAX_APS
from semiblind.models.compiled import compiled

K, RSRP, HAS_K = -3, -2, -1
"""The last three features: the highest K, the highest RSRP, and whether the report has a K."""
NO_AP = -1

_ANCHOR_K_DB = (-20.0, 30.0)
_ANCHOR_UNHEARD_DBM = -140.0


class Columns:
    """The APs that have features of their own. All others share one more column."""

    def __init__(self, aps: Sequence[str]) -> None:
        self.count = len(aps) + 1
        self.by_name = {name: column for column, name in enumerate(aps)}
        self.by_position = self.of(map(str, range(MAX_APS)), MAX_APS)

    def of(self, names: Iterable[str], count: int) -> IntArray:
        """The column of each of `count` names."""
        return np.fromiter(map(self.by_name.get, names, repeat(self.count - 1)), np.int64, count)


NO_COLUMNS = Columns([])
_NO_NAMES = NO_COLUMNS.of([], 0)


class Batch:
    """NaN stands for an AP that was not heard, or not reported."""

    __slots__ = ("anchors", "best", "features", "lengths", "names", "reports")

    def __init__(self, reports: Sequence[Any], columns: Columns) -> None:
        """`reports` may be samples too."""
        self.reports = reports
        flat: list[Any] = []
        names: list[str] = []
        self.lengths: list[int] = []
        """Of the lists, with one entry for each run of equally long ones."""
        length = 0
        for report in reports:
            measurement = report["sub6"]
            rsrp_dbm: Any = measurement["rsrp_dbm"]
            k_db: Any = measurement.get("k_db")
            if type(rsrp_dbm) is list:
                if len(rsrp_dbm) != length:
                    self.lengths.append(length := len(rsrp_dbm))
                flat += (False, length, -1 if k_db is None else length)
                flat += rsrp_dbm
                flat += k_db or ()
            else:
                flat += (True, len(rsrp_dbm), -1 if k_db is None else len(k_db))
                flat += rsrp_dbm.values()
                names += rsrp_dbm
                if k_db:
                    flat += k_db.values()
                    names += k_db
        self.names = names
        self.features = np.empty((len(reports), 2 * columns.count + 3))
        """K by column, RSRP by column, and then K, RSRP and HAS_K."""
        self.best = np.empty((len(reports), 2), np.int64)
        """The best AP by K, or else by RSRP, and by RSRP: a position, NO_AP, or MAX_APS plus an
        index into `names`."""
        self.anchors = np.empty((len(reports), 2))
        """The highest K and RSRP, kept within the range in which 28 GHz follows them."""
        _unpack(
            np.fromiter(flat, np.float64, len(flat)),
            columns.of(names, len(names)) if names else _NO_NAMES,
            columns.by_position,
            self.features,
            self.best,
            self.anchors,
        )

    def positions_m(self) -> FloatArray:
        """(reports, 2): east and north, or NaN."""
        values = [report.get(axis) for report in self.reports for axis in ("x_m", "y_m")]
        return np.fromiter(values, np.float64, len(values)).reshape(-1, 2)


@compiled
def _unpack(
    flat: FloatArray,
    by_name: IntArray,
    by_position: IntArray,
    features: FloatArray,
    best: IntArray,
    anchors: FloatArray,
) -> None:
    """Each measurement is: whether it has names, its numbers of RSRP and K values, and those."""
    width = (features.shape[1] - 3) // 2
    at = name = 0
    for row in range(len(features)):
        named, header = flat[at] > 0, at
        at += 3
        features[row] = np.nan
        features[row, HAS_K] = flat[header + 2] >= 0
        for level in (1, 0):
            highest, ap = -np.inf, NO_AP
            for position in range(int(flat[header + 2 - level])):
                value = flat[at]
                column = level * width + (by_name[name] if named else by_position[position])
                if not value <= features[row, column] and not np.isnan(value):
                    features[row, column] = value
                if value > highest:
                    highest, ap = value, len(by_position) + name if named else position
                at += 1
                name += named
            if ap != NO_AP:
                features[row, K + level] = highest
            best[row, level] = best[row, 1] if level == 0 and ap == NO_AP else ap
            if level == 0:
                anchors[row, 0] = min(max(highest, _ANCHOR_K_DB[0]), _ANCHOR_K_DB[1])
            else:
                anchors[row, 1] = max(highest, _ANCHOR_UNHEARD_DBM)

"""One band's measurements for a batch of reports, as arrays."""

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple, Self

import numpy as np

from semiblind.arrays import BoolArray, FloatArray, IntArray


class Levels(NamedTuple):
    """`rsrp_dbm` and `k_db` are (reports, APs), with NaN for an AP that was not heard."""

    rsrp_dbm: FloatArray
    k_db: FloatArray
    has_k: BoolArray
    """(reports,): false for a UE that reports only RSRP."""

    @classmethod
    def of_measurements(cls, measurements: Sequence[Any]) -> Self:
        """From messages that all have the same number of APs."""
        rsrp_dbm = [measurement["rsrp_dbm"] for measurement in measurements]
        k_db = [measurement.get("k_db") for measurement in measurements]
        no_k: list[float | None] = [None] * len(rsrp_dbm[0])
        flat = list(chain.from_iterable(rsrp_dbm + [row or no_k for row in k_db]))
        values = np.array(flat, dtype=float).reshape(2, len(measurements), -1)
        return cls(values[0], values[1], np.array([row is not None for row in k_db]))

    @classmethod
    def of_table(cls, rsrp_dbm: FloatArray, k_db: FloatArray | None) -> Self:
        """From a log's columns, where a row with no K value at all is an RSRP-only report."""
        k_db = np.full_like(rsrp_dbm, np.nan) if k_db is None else k_db
        return cls(rsrp_dbm, k_db, np.asarray(~np.isnan(k_db).all(axis=1)))

    def rows(self, index: IntArray | BoolArray | slice) -> "Levels":
        """Some of the reports."""
        return Levels(self.rsrp_dbm[index], self.k_db[index], self.has_k[index])


def highest(values: FloatArray) -> FloatArray:
    """Each row's highest value; NaN, which exceeds no threshold, if no AP was heard."""
    result: FloatArray = np.fmax.reduce(values, axis=1)
    return result


def best_ap(values: FloatArray) -> IntArray:
    """The AP with each row's highest value; -1 if none was heard."""
    filled = np.fmax(values, -np.inf)
    return np.where(filled.max(axis=1) > -np.inf, filled.argmax(axis=1), -1)


def best_uplink_ap(band: Levels) -> IntArray:
    """The AP for a mmWave uplink: the highest K, or without one the highest RSRP."""
    by_k = best_ap(band.k_db)
    return by_k if by_k.min() >= 0 else np.where(by_k >= 0, by_k, best_ap(band.rsrp_dbm))

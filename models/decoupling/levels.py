"""One band's measurements in a recording, as arrays."""

from typing import NamedTuple, Self

import numpy as np

from semiblind.arrays import BoolArray, FloatArray, IntArray


class Levels(NamedTuple):
    """`rsrp_dbm` and `k_db` are (reports, APs), with NaN for an AP that was not heard."""

    rsrp_dbm: FloatArray
    k_db: FloatArray
    has_k: BoolArray
    """(reports,): false for a UE that reports only RSRP."""

    @classmethod
    def of_table(cls, rsrp_dbm: FloatArray, k_db: FloatArray | None) -> Self:
        """From a recording's columns, where a row with no K value at all is an RSRP-only report."""
        k_db = np.full_like(rsrp_dbm, np.nan) if k_db is None else k_db
        return cls(rsrp_dbm, k_db, np.asarray(~np.isnan(k_db).all(axis=1)))

    def rows(self, index: IntArray | BoolArray | slice) -> "Levels":
        """Some of the reports."""
        return Levels(self.rsrp_dbm[index], self.k_db[index], self.has_k[index])


def highest(values: FloatArray) -> FloatArray:
    """Each row's highest value; NaN, which exceeds no threshold, if no AP was heard."""
    result: FloatArray = np.fmax.reduce(values, axis=1)
    return result

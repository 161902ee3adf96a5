"""The four decoupling classes, and the rule that derives them (Chergui et al., figure 3)."""

from typing import Any

from semiblind.arrays import IntArray
from semiblind.models.decoupling.levels import Levels, highest
from semiblind.models.decoupling.settings import DecouplingSettings

CLASSES = (1, 2, 3, 4)
MMWAVE_UPLINK = (2, 3)
MMWAVE_DOWNLINK = (3, 4)


def class_of(k_db: Any, rsrp_dbm: Any, by_k: Any, limits: Any) -> Any:
    """From the highest K and RSRP. Plain arithmetic, so it serves numbers, arrays and Numba."""
    uplink = by_k * (k_db > limits[0]) + (1 - by_k) * (rsrp_dbm > limits[1])
    return 1 + uplink + (rsrp_dbm > limits[2]) * (3 - 2 * uplink)


def classify(
    band: Levels,
    settings: DecouplingSettings,
    k_offset_db: float = 0.0,
    rsrp_offset_db: float = 0.0,
) -> IntArray:
    """Each report's class, from 28 GHz values, or from 2.6 GHz ones and the bands' offsets."""
    k_db, rsrp_dbm = highest(band.k_db) - k_offset_db, highest(band.rsrp_dbm) - rsrp_offset_db
    classes: IntArray = class_of(k_db, rsrp_dbm, band.has_k, settings.limits)
    return classes

"""The four decoupling classes, and the rule that derives them (Chergui et al., figure 3)."""

import numpy as np

from semiblind.arrays import IntArray
from semiblind.models.decoupling.levels import Levels, highest
from semiblind.models.decoupling.settings import DecouplingSettings

CLASSES = (1, 2, 3, 4)
MMWAVE_UPLINK = (2, 3)
MMWAVE_DOWNLINK = (3, 4)

_BY_UPLINK_AND_DOWNLINK = np.array([1, 4, 2, 3])


def classify(
    band: Levels,
    settings: DecouplingSettings,
    k_offset_db: float = 0.0,
    rsrp_offset_db: float = 0.0,
) -> IntArray:
    """Each report's class, from 28 GHz values, or from 2.6 GHz ones and the bands' offsets."""
    rsrp_dbm = highest(band.rsrp_dbm) - rsrp_offset_db
    uplink = np.where(
        band.has_k,
        highest(band.k_db) > settings.uplink_k_db + k_offset_db,
        rsrp_dbm > settings.uplink_rsrp_dbm,
    )
    classes: IntArray = _BY_UPLINK_AND_DOWNLINK[
        2 * uplink + (rsrp_dbm > settings.downlink_rsrp_dbm)
    ]
    return classes

"""The four decoupling classes, and the rule that derives them (Chergui et al., figure 3)."""

from typing import Any

import numpy as np

from semiblind.arrays import IntArray
from semiblind.models.compiled import inner
from semiblind.models.decoupling.levels import Levels, highest
from semiblind.models.decoupling.settings import DecouplingSettings

CLASSES = (1, 2, 3, 4)
MMWAVE_UPLINK = (2, 3)
MMWAVE_DOWNLINK = (3, 4)

UPLINK, DOWNLINK, BOTH = 1, 2, 3
"""As bits, where "links" are those that are on 28 GHz."""
CLASS_OF_LINKS = (1, 2, 4, 3)
LINKS_OF_CLASS = {each: links for links, each in enumerate(CLASS_OF_LINKS)}


@inner
def links_of(k_db: Any, rsrp_dbm: Any, by_k: Any, limits: Any) -> Any:
    """From the highest K and RSRP. Plain arithmetic, so it serves numbers, arrays and Numba."""
    uplink = by_k * (k_db > limits[0]) + (1 - by_k) * (rsrp_dbm > limits[1])
    return UPLINK * uplink + DOWNLINK * (rsrp_dbm > limits[2])


def classify(
    band: Levels,
    settings: DecouplingSettings,
    k_offset_db: float = 0.0,
    rsrp_offset_db: float = 0.0,
) -> IntArray:
    """Each report's class, from 28 GHz values, or from 2.6 GHz ones and the bands' offsets."""
    k_db, rsrp_dbm = highest(band.k_db) - k_offset_db, highest(band.rsrp_dbm) - rsrp_offset_db
    classes: IntArray = np.take(
        CLASS_OF_LINKS, links_of(k_db, rsrp_dbm, band.has_k, settings.limits)
    )
    return classes

"""The urban-macro figures of 3GPP TR 38.901 for an outdoor UE. Arguments broadcast."""

import math

import numpy as np

from semiblind.arrays import FloatArray

SPEED_OF_LIGHT_MPS = 299_792_458.0
UE_HEIGHT_M = 1.5
MIN_DISTANCE_M = 10.0
"""The path loss formulas start here."""

# Tables 7.5-6 and 7.6.3.1-2.
LOS_STATE_CORRELATION_M = 50.0
LOS_SHADOWING_DB, LOS_SHADOWING_CORRELATION_M = 4.0, 37.0
NLOS_SHADOWING_DB, NLOS_SHADOWING_CORRELATION_M = 6.0, 50.0
LOS_K_MEAN_DB, LOS_K_DEVIATION_DB, LOS_K_CORRELATION_M = 9.0, 3.5, 12.0
PATH_SHADOWING_DB, PATH_CORRELATION_M = 3.0, 50.0


def los_probability(distance_2d_m: FloatArray) -> FloatArray:
    """Chance of line of sight, per link (table 7.4.2-1)."""
    near = 18 / np.maximum(distance_2d_m, 18)
    return near + np.exp(-distance_2d_m / 63) * (1 - near)


def path_loss_db(
    distance_2d_m: FloatArray, site_height_m: FloatArray, carrier_ghz: float
) -> tuple[FloatArray, FloatArray]:
    """The loss with line of sight and without it (table 7.4.1-1)."""
    height_m = site_height_m - UE_HEIGHT_M
    breakpoint_m = (
        4 * (site_height_m - 1) * (UE_HEIGHT_M - 1) * carrier_ghz * 1e9 / SPEED_OF_LIGHT_MPS
    )
    lg_distance = np.log10(np.maximum(distance_2d_m, MIN_DISTANCE_M) ** 2 + height_m**2) / 2
    carrier_db = 20 * math.log10(carrier_ghz)
    beyond = 40 * lg_distance - 9 * np.log10(breakpoint_m**2 + height_m**2)
    los = 28 + carrier_db + np.where(distance_2d_m < breakpoint_m, 22 * lg_distance, beyond)
    return los, np.maximum(los, 13.54 + carrier_db + 39.08 * lg_distance)


def azimuth_spread_deg(carrier_ghz: float) -> tuple[float, float]:
    """Median spread of departure azimuths with line of sight and without it (table 7.5-6)."""
    lg_carrier = math.log10(max(carrier_ghz, 6))
    return 10 ** (1.06 + 0.1114 * lg_carrier), 10 ** (1.5 - 0.1144 * lg_carrier)

"""The channel of a decoupling cluster: two bands over one geometry."""

import math
from typing import NamedTuple

import numpy as np

from semiblind.arrays import FloatArray, IntArray
from semiblind.producers.radio.antenna import LinearArray, element_gain_dbi
from semiblind.producers.radio.fading import rsrp_scatter_db
from semiblind.producers.radio.links import Terrain, from_db, k_factor_db, loss_db, to_db
from semiblind.producers.scenario import ApFailure, Change, DecouplingScenario, DualBandBlockage

K_CORRELATION = 0.85
"""Between the bands, as in the paper's data without line of sight."""

SATURATION_DBM = -1.0
"""The most that a UE reports, however near it is. A worker refuses 0 dBm and more."""

_BANDS = ("sub6", "mmwave")


class Levels(NamedTuple):
    """One band's measurements, each (UEs, APs), to 0.1 dB. NaN where an AP is not heard."""

    rsrp_dbm: FloatArray
    k_db: FloatArray


class DualBandChannel:
    """An AP's sub-6 GHz antennas are one fixed, tilted column; its mmWave array follows the UE."""

    def __init__(self, scenario: DecouplingScenario, rng: np.random.Generator) -> None:
        sites = scenario.sites
        self._scenario = scenario
        self._terrain = Terrain(sites, len(_BANDS), rng)
        self._azimuth_deg = np.array([site.azimuth_deg for site in sites], np.float32)
        self._column = LinearArray(scenario.sub6.antennas, np.sin(np.radians([scenario.tilt_deg])))
        self._on_air = np.ones((len(_BANDS), len(sites)), bool)
        self._blockages: list[DualBandBlockage] = []

    def apply(self, change: Change) -> None:
        """Change the world from now on."""
        if isinstance(change, DualBandBlockage):
            self._blockages.append(change)
        elif isinstance(change, ApFailure):
            site = self._terrain.number[change.site]
            self._on_air[[change.band in (None, band) for band in _BANDS], site] = False

    def measure(
        self, position_m: FloatArray, site: IntArray, rng: np.random.Generator
    ) -> list[Levels]:
        """Sub-6 GHz, then mmWave, for positions (UEs, 2) and each UE's sites (APs, UEs)."""
        scenario = self._scenario
        links = self._terrain.links(position_m, site)
        shadowing, k_normal = self._terrain.clutter(links)
        _correlate(shadowing, scenario.shadowing_correlation)
        _correlate(k_normal, K_CORRELATION)
        element_dbi = element_gain_dbi(
            links.zenith_deg, links.bearing_deg - self._azimuth_deg[site]
        )
        array_db = (
            to_db(self._column.gain(np.sin(np.radians(links.zenith_deg - 90)))[..., 0]),
            10 * math.log10(scenario.mmwave.antennas),
        )
        blocked_db = np.zeros_like(shadowing)
        for blockage in self._blockages:
            losses_db = [blockage.sub6_loss_db, blockage.loss_db]
            blocked_db += np.multiply.outer(losses_db, links.pass_through(blockage))
        # However many obstacles there are, K must stay a value that a message may carry.
        blocked_db = np.minimum(blocked_db, 300)

        values = []
        for index, carrier in enumerate((scenario.sub6, scenario.mmwave)):
            clear_k_db = k_factor_db(links, k_normal[index]) + carrier.k_gain_db
            k_db = clear_k_db - blocked_db[index]
            k = from_db(k_db)
            rsrp_dbm = (
                carrier.power_dbm
                + array_db[index]
                + element_dbi
                - loss_db(links, carrier.carrier_ghz, shadowing[index])
                + to_db((k + 1) / (from_db(clear_k_db) + 1))
                + rsrp_scatter_db(k / (k + 1), scenario.measurement, rng)
            )
            k_db += scenario.measurement.error_db * rng.standard_normal(k.shape, dtype=np.float32)
            heard = self._on_air[index, site] & (rsrp_dbm >= carrier.sensitivity_dbm)
            rsrp_dbm = np.minimum(rsrp_dbm, SATURATION_DBM)
            reported = np.where(heard, [rsrp_dbm, k_db], np.nan).astype(np.float64).round(1)
            values.append(Levels(reported[0].T, reported[1].T))
        return values


def _correlate(normal: FloatArray, correlation: float) -> None:
    """Makes the second band's standard normal values resemble the first's, in place."""
    normal[1] = correlation * normal[0] + math.sqrt(1 - correlation**2) * normal[1]

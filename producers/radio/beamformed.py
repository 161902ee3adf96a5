"""The channel of a beam network: a direct path and a few reflections, through fixed beams."""

import math

import numpy as np

from semiblind.arrays import FloatArray, IntArray
from semiblind.producers.radio import urban_macro as uma
from semiblind.producers.radio.antenna import LinearArray, element_gain_dbi
from semiblind.producers.radio.fading import rsrp_scatter_db
from semiblind.producers.radio.fields import Field
from semiblind.producers.radio.links import Links, Terrain, from_db, k_factor_db, loss_db, to_db
from semiblind.producers.scenario import BeamScenario, Blockage, Change, Failure, Retilt

REFLECTION_DECAY_DB = 3.0
"""Each reflection is on average this much weaker than the one before."""
MAX_SCAN_DEG = 60.0

_SILENCE_MW = 1e-35
_GAINS_PER_CHUNK = 400_000
"""Sweeps are worked out for a few UEs at a time, which bounds memory and stays in the cache."""


class BeamChannel:
    """Beams are numbered as in `BeamScenario.beams`, and a site that is down gives -350 dBm."""

    def __init__(self, scenario: BeamScenario, rng: np.random.Generator) -> None:
        sites, radio = scenario.sites, scenario.radio
        self._scenario = scenario
        self._radio = radio
        self._terrain = Terrain(sites, 1, rng)
        noise = self._terrain.noise
        self._path_angle = Field(noise, uma.PATH_CORRELATION_M, len(sites), rng, radio.reflections)
        self._path_power = Field(noise, uma.PATH_CORRELATION_M, len(sites), rng, radio.reflections)

        beams = radio.beams_per_sector
        edge_sine = math.sin(math.radians(min(180 / radio.sectors, MAX_SCAN_DEG)))
        self._row = LinearArray(
            radio.columns, edge_sine * (2 * np.arange(beams) + 1 - beams) / beams
        )
        self._column = LinearArray(radio.rows, np.zeros(1))
        turns_deg = np.arange(radio.sectors) * 360 / radio.sectors
        azimuths_deg = np.add.outer(turns_deg, [site.azimuth_deg for site in sites])
        self._azimuth_deg = azimuths_deg.astype(np.float32)  # (sectors, sites), like the tilts
        self._tilt_deg = np.full_like(self._azimuth_deg, radio.tilt_deg)
        self._on_air = np.ones(len(sites), np.float32)
        self._blockages: list[Blockage] = []

    def apply(self, change: Change) -> None:
        """Change the world from now on."""
        if isinstance(change, Blockage):
            self._blockages.append(change)
        elif isinstance(change, Failure):
            self._on_air[self._terrain.number[change.site]] = 0
        elif isinstance(change, Retilt):
            sector = slice(None) if change.sector is None else change.sector
            self._tilt_deg[sector, self._terrain.number[change.site]] = change.tilt_deg

    def sweep(self, position_m: FloatArray, rng: np.random.Generator) -> FloatArray:
        """Every beam's RSRP in dBm, (UEs, beams), at positions (UEs, 2)."""
        sectors, sites = self._azimuth_deg.shape
        site, sector = np.arange(sites)[:, None], np.arange(sectors)[:, None, None]
        beams = sites * sectors * self._radio.beams_per_sector
        rsrp_dbm = np.empty((len(position_m), beams), np.float32)
        chunk = max(1, _GAINS_PER_CHUNK // (beams * (1 + self._radio.reflections)))
        for start in range(0, len(position_m), chunk):
            links = self._terrain.links(position_m[start : start + chunk], site)
            power_mw, sine = self._paths(links, sector)
            measured = self._measure(power_mw, self._row.gain(sine), rng)
            rsrp_dbm[start : start + chunk] = measured.transpose(2, 1, 0, 3).reshape(-1, beams)
        return rsrp_dbm

    def measure(
        self, position_m: FloatArray, beam: IntArray, rng: np.random.Generator
    ) -> FloatArray:
        """The RSRP in dBm, (UEs,), of one beam for each UE."""
        sector, in_sector = np.divmod(beam, self._radio.beams_per_sector)
        site, sector = np.divmod(sector, self._radio.sectors)
        power_mw, sine = self._paths(
            self._terrain.links(position_m, site[None]), sector[None, None]
        )
        return self._measure(power_mw, self._row.gain_of(in_sector, sine)[..., None], rng).ravel()

    def _paths(self, links: Links, sector: IntArray) -> tuple[FloatArray, FloatArray]:
        """Each path's received power from one column, and its sine from the panel's boresight.

        Both are (paths, sectors, links, UEs), and the direct path comes first.
        """
        radio = self._radio
        shadowing, k_normal = self._terrain.clutter(links)
        level_mw = from_db(radio.power_dbm - loss_db(links, radio.carrier_ghz, shadowing[0]))
        share, bearing_deg = self._departures(links, from_db(k_factor_db(links, k_normal[0])))

        azimuth_deg = bearing_deg[:, None] - self._azimuth_deg[sector, links.site]
        depression = np.radians(links.zenith_deg - 90)
        tilt = np.radians(self._tilt_deg[sector, links.site])
        column_gain = self._column.gain(np.sin(depression) - np.sin(tilt))[..., 0]
        power_mw = from_db(element_gain_dbi(links.zenith_deg, azimuth_deg)) * column_gain
        power_mw *= (share * (level_mw * self._on_air[links.site]))[:, None]
        return power_mw, np.sin(azimuth_deg * (math.pi / 180)) * np.cos(depression)

    def _departures(self, links: Links, k: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Each path's share of the power and its bearing, both (paths, links, UEs)."""
        place = links.position_m, links.site
        order = np.arange(self._radio.reflections, dtype=np.float32)[:, None, None]
        reflected = from_db(
            uma.PATH_SHADOWING_DB * self._path_power.at(*place) - REFLECTION_DECAY_DB * order
        )
        reflected /= reflected.sum(axis=0) * (k + 1)
        direct = k / (k + 1)
        for blockage in self._blockages:
            direct[links.pass_through(blockage)] *= 10 ** (-blockage.loss_db / 10)

        los_deg, nlos_deg = uma.azimuth_spread_deg(self._radio.carrier_ghz)
        # The standard's spread counts the direct path too, so a strong one means wide reflections.
        spread_deg = np.where(links.los, los_deg * np.sqrt(k + 1), nlos_deg)
        bearing_deg = links.bearing_deg + spread_deg * self._path_angle.at(*place)
        return (
            np.concatenate([direct[None], reflected]),
            np.concatenate([links.bearing_deg[None], bearing_deg]),
        )

    def _measure(
        self, power_mw: FloatArray, gain: FloatArray, rng: np.random.Generator
    ) -> FloatArray:
        """Adds up paths (paths, ...) through beams (paths, ..., beams), and fades the sum."""
        received_mw = power_mw[..., None] * gain
        total_mw = received_mw.sum(axis=0) + _SILENCE_MW
        scatter_db = rsrp_scatter_db(received_mw[0] / total_mw, self._scenario.measurement, rng)
        return to_db(total_mw) + scatter_db

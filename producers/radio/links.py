"""Large-scale propagation between sites and UEs. Arrays are (links, UEs) unless stated."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from semiblind.arrays import BoolArray, FloatArray, IntArray
from semiblind.producers.radio import urban_macro as uma
from semiblind.producers.radio.fields import Field, Noise
from semiblind.producers.scenario import Blockage, Site

# The standard has no K without line of sight. These follow the paper's QuaDRiGa data.
NLOS_K_MEAN_DB, NLOS_K_DEVIATION_DB = -83.0, 15.0

_NEPERS_PER_DB = float(np.log(10) / 10)


def from_db(decibels: FloatArray) -> FloatArray:
    """A power ratio from decibels."""
    ratio: FloatArray = np.exp(decibels * _NEPERS_PER_DB)
    return ratio


def to_db(ratio: FloatArray) -> FloatArray:
    """Decibels from a power ratio."""
    return np.log(ratio) / _NEPERS_PER_DB


class Links(NamedTuple):
    """The geometry that every band shares."""

    site: IntArray
    position_m: FloatArray
    """(UEs, 2)."""
    east_m: FloatArray
    """From the site to the UE, like `north_m`."""
    north_m: FloatArray
    distance_m: FloatArray
    """Along the ground."""
    height_m: FloatArray
    bearing_deg: FloatArray
    zenith_deg: FloatArray
    los: BoolArray

    def pass_through(self, blockage: Blockage) -> BoolArray:
        """Whether the straight line between site and UE meets the obstacle."""
        east = self.position_m[:, 0] - blockage.x_m
        north = self.position_m[:, 1] - blockage.y_m
        along = (east * self.east_m + north * self.north_m) / np.maximum(self.distance_m**2, 1e-6)
        along = along.clip(0, 1)
        miss_m = np.hypot(east - along * self.east_m, north - along * self.north_m)
        meets: BoolArray = miss_m <= blockage.radius_m
        return meets


class Terrain:
    """Where the sites stand, from where each can be seen, and what lies in the way."""

    def __init__(self, sites: Sequence[Site], bands: int, rng: np.random.Generator) -> None:
        noise, count = Noise(rng), len(sites)
        self.noise = noise
        self.number = {site.name: number for number, site in enumerate(sites)}
        self._x_m = np.array([site.x_m for site in sites])
        self._y_m = np.array([site.y_m for site in sites])
        self._height_m = np.array([site.height_m for site in sites], np.float32)
        self._sight = Field(noise, uma.LOS_STATE_CORRELATION_M, count, rng)
        self._los_shadowing = Field(noise, uma.LOS_SHADOWING_CORRELATION_M, count, rng, bands)
        self._nlos_shadowing = Field(noise, uma.NLOS_SHADOWING_CORRELATION_M, count, rng, bands)
        self._los_k = Field(noise, uma.LOS_K_CORRELATION_M, count, rng, bands)
        self._nlos_k = Field(noise, uma.NLOS_SHADOWING_CORRELATION_M, count, rng, bands)

    def links(self, position_m: FloatArray, site: IntArray) -> Links:
        """For positions (UEs, 2) and sites (links, UEs), or (links, 1) if all UEs share them."""
        east_m = (position_m[:, 0] - self._x_m[site]).astype(np.float32)
        north_m = (position_m[:, 1] - self._y_m[site]).astype(np.float32)
        distance_m = np.sqrt(east_m**2 + north_m**2)
        height_m = self._height_m[site]
        return Links(
            site,
            position_m,
            east_m,
            north_m,
            distance_m,
            height_m,
            bearing_deg=np.degrees(np.arctan2(east_m, north_m)),
            zenith_deg=90 + np.degrees(np.arctan2(height_m - uma.UE_HEIGHT_M, distance_m)),
            los=ndtr(self._sight.at(position_m, site)[0]) <= uma.los_probability(distance_m),
        )

    def clutter(self, links: Links) -> tuple[FloatArray, FloatArray]:
        """Standard normal values for shadowing and for K, each (bands, links, UEs)."""
        place = links.position_m, links.site
        return (
            np.where(links.los, self._los_shadowing.at(*place), self._nlos_shadowing.at(*place)),
            np.where(links.los, self._los_k.at(*place), self._nlos_k.at(*place)),
        )


def loss_db(links: Links, carrier_ghz: float, shadowing: FloatArray) -> FloatArray:
    """Path loss with shadowing, from the shadowing's standard normal value."""
    los_db, nlos_db = uma.path_loss_db(links.distance_m, links.height_m, carrier_ghz)
    return np.where(
        links.los,
        los_db + uma.LOS_SHADOWING_DB * shadowing,
        nlos_db + uma.NLOS_SHADOWING_DB * shadowing,
    )


def k_factor_db(links: Links, normal: FloatArray) -> FloatArray:
    """The direct path's power over that of all others, from its standard normal value."""
    return np.where(
        links.los,
        uma.LOS_K_MEAN_DB + uma.LOS_K_DEVIATION_DB * normal,
        NLOS_K_MEAN_DB + NLOS_K_DEVIATION_DB * normal,
    )

"""Random values that belong to a place, so that two UEs there see the same."""

import numpy as np

from semiblind.arrays import FloatArray, IntArray

_SIDE = 1024
_CELLS_PER_CORRELATION = 8
_CELLS = _SIDE * _SIDE
_NEXT_CELL = float(np.exp(-1 / _CELLS_PER_CORRELATION))


class Noise:
    """One periodic sheet of standard normal values whose correlation decays exponentially.

    Every field reads it at its own scale and offset, so memory and start-up time do not depend on
    the size of the map or the number of sites. It repeats after 128 correlation distances.
    """

    def __init__(self, rng: np.random.Generator) -> None:
        lag = np.minimum(np.arange(_SIDE), _SIDE - np.arange(_SIDE)).astype(np.float32)
        correlation = np.exp(-np.hypot(lag[:, None], lag) / _CELLS_PER_CORRELATION)
        amplitude = np.sqrt(np.abs(np.fft.rfft2(correlation)))
        white = rng.standard_normal((_SIDE, _SIDE), dtype=np.float32)
        sheet = np.fft.irfft2(amplitude * np.fft.rfft2(white)).ravel()
        sheet = (sheet - sheet.mean()) / sheet.std()
        wrapped = np.concatenate([sheet, sheet[: _SIDE + 1]]).astype(np.float32)
        self.corners = [wrapped[shift:] for shift in (0, 1, _SIDE, _SIDE + 1)]


class Field:
    """Independent standard normal maps, `layers` for each site (TR 38.901, clause 7.6.3.1)."""

    def __init__(
        self,
        noise: Noise,
        correlation_m: float,
        sites: int,
        rng: np.random.Generator,
        layers: int = 1,
    ) -> None:
        self._corners = noise.corners
        self._cells_per_m = _CELLS_PER_CORRELATION / correlation_m
        self._offsets = rng.integers(_CELLS, size=(layers, sites))

    def at(self, position_m: FloatArray, site: IntArray) -> FloatArray:
        """(layers, links, UEs) for positions (UEs, 2) and sites (links, UEs) or (links, 1)."""
        scaled = position_m.T * self._cells_per_m
        floor = np.floor(scaled)
        east, north = (scaled - floor).astype(np.float32)
        cell = self._offsets[:, site] + (floor[0] + floor[1] * _SIDE).astype(np.intp)
        cell &= _CELLS - 1
        a, b, c, d = (corner.take(cell) for corner in self._corners)
        south_edge, north_edge = a + (b - a) * east, c + (d - c) * east
        value: FloatArray = south_edge + (north_edge - south_edge) * north
        # Interpolating averages, which would shrink the deviation between grid points.
        kept = _variance_kept(east) * _variance_kept(north)
        return value / np.sqrt(kept)


def _variance_kept(fraction: FloatArray) -> FloatArray:
    return 1 - 2 * (1 - _NEXT_CELL) * fraction * (1 - fraction)

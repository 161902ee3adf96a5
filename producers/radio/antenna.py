"""Antenna patterns. Zenith is 90 degrees at the horizon, and azimuth 0 at boresight."""

import numpy as np

from semiblind.arrays import FloatArray, IntArray

NULL_DEPTH = 0.01
"""Phase errors and scattering near the mast fill an array's nulls to 20 dB under its peak."""

_TABLE_STEPS = 2048


def element_gain_dbi(zenith_deg: FloatArray, azimuth_deg: FloatArray) -> FloatArray:
    """One element: 8 dBi, 65 degrees wide, with a 30 dB floor (TR 38.901, table 7.3-1)."""
    azimuth_deg = azimuth_deg - 360 * np.rint(azimuth_deg / 360)
    loss_db: FloatArray = np.minimum(12 / 65**2 * ((zenith_deg - 90) ** 2 + azimuth_deg**2), 30)
    return 8 - loss_db


class LinearArray:
    """Elements half a wavelength apart, with fixed beams. Directions are sines from broadside."""

    def __init__(self, elements: int, beam_sines: FloatArray) -> None:
        sines = np.linspace(-2, 2, 2 * _TABLE_STEPS + 1)
        half_offset = (sines[:, None] - beam_sines + 1) % 2 / 2 - 0.5
        pattern = (np.sinc(elements * half_offset) / np.sinc(half_offset)) ** 2
        self._table: FloatArray = (elements * np.maximum(pattern, NULL_DEPTH)).astype(np.float32)

    def gain(self, sine: FloatArray) -> FloatArray:
        """Power gain over one element, (..., beams), for sines or their differences in ±2."""
        return self._table.take(_row(sine), axis=0)

    def gain_of(self, beam: IntArray, sine: FloatArray) -> FloatArray:
        """The same for one beam per direction; the arguments broadcast."""
        gain: FloatArray = self._table.take(_row(sine) * self._table.shape[1] + beam)
        return gain


def _row(sine: FloatArray) -> IntArray:
    return ((sine + 2) * (_TABLE_STEPS / 2) + 0.5).astype(np.intp)

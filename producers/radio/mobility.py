"""How UEs move. They keep their speed and never leave the map."""

import math
from collections.abc import Sequence

import numpy as np

from semiblind.arrays import FloatArray, IntArray
from semiblind.producers.scenario import Circle, Line, Site, Streets

_HEADINGS = np.array([(0, 1), (1, 0), (0, -1), (-1, 0)])
_TURNS = np.array([0, 1, 3])
"""Straight on, right and left, as steps through `_HEADINGS`."""
_TURN_WEIGHTS = np.array([2.0, 1.0, 1.0])


def track_length_m(track: Line | Circle) -> float:
    """From end to end, or once round."""
    if isinstance(track, Line):
        return math.dist(track.from_m, track.to_m)
    return math.tau * track.radius_m


class TrackWalk:
    """UEs that go round circles and up and down lines, in either direction."""

    def __init__(
        self, tracks: Sequence[Line | Circle], speed_mps: FloatArray, rng: np.random.Generator
    ) -> None:
        """`tracks` and `speed_mps` have an entry for each UE."""
        ends = [
            (t.from_m, t.to_m) if isinstance(t, Line) else (t.centre_m, t.centre_m) for t in tracks
        ]
        self._from_m, self._to_m = np.array(ends).transpose(1, 0, 2)
        self._radius_m = np.array([[t.radius_m if isinstance(t, Circle) else 0] for t in tracks])
        lap_m = np.array([track_length_m(t) * (2 if isinstance(t, Line) else 1) for t in tracks])
        self._laps_per_s = rng.choice([-1, 1], len(tracks)) * speed_mps / lap_m
        self._lap = rng.random(len(tracks))

    def advance(self, seconds: float) -> FloatArray:
        """Move on, and return the positions (UEs, 2)."""
        self._lap = (self._lap + self._laps_per_s * seconds) % 1
        # A line is a circle without radius, and a circle a line without length.
        along = np.abs(2 * self._lap - 1)[:, None]
        angle = math.tau * self._lap
        around = np.stack([np.cos(angle), np.sin(angle)], axis=1)
        on_line_m = self._from_m + along * (self._to_m - self._from_m)
        position_m: FloatArray = on_line_m + self._radius_m * around
        return position_m


class StreetDrive:
    """UEs on a square grid of streets, which at each crossing go straight on half of the time."""

    def __init__(
        self,
        streets: Streets,
        sites: Sequence[Site],
        speed_mps: FloatArray,
        rng: np.random.Generator,
    ) -> None:
        sites_m = np.array([(site.x_m, site.y_m) for site in sites])
        low_m, high_m = sites_m.min(axis=0), sites_m.max(axis=0)
        blocks = np.ceil((high_m - low_m + 2 * streets.margin_m) / streets.spacing_m)
        self._blocks = np.maximum(blocks, 1).astype(np.intp)
        self._spacing_m = streets.spacing_m
        self._origin_m = (low_m + high_m - self._blocks * streets.spacing_m) / 2
        self._blocks_per_s = speed_mps / streets.spacing_m
        self._rng = rng

        ues = len(speed_mps)
        self._crossing = rng.integers(self._blocks + 1, size=(ues, 2))
        self._heading = rng.integers(len(_HEADINGS), size=ues)
        self._progress = rng.random(ues)
        self._turn(np.arange(ues))

    def advance(self, seconds: float) -> FloatArray:
        """Move on, and return the positions (UEs, 2)."""
        self._progress += self._blocks_per_s * seconds
        while (arrived := np.flatnonzero(self._progress >= 1)).size:
            self._progress[arrived] -= 1
            self._crossing[arrived] += _HEADINGS[self._heading[arrived]]
            self._turn(arrived)
        blocks = self._crossing + _HEADINGS[self._heading] * self._progress[:, None]
        position_m: FloatArray = self._origin_m + self._spacing_m * blocks
        return position_m

    def _turn(self, ues: IntArray) -> None:
        options = (self._heading[ues, None] + _TURNS) % len(_HEADINGS)
        ahead = self._crossing[ues, None] + _HEADINGS[options]
        inside = ((ahead >= 0) & (ahead <= self._blocks)).all(axis=2)
        weights = (inside * _TURN_WEIGHTS).cumsum(axis=1)
        draw = self._rng.random((len(ues), 1)) * weights[:, -1:]
        self._heading[ues] = options[np.arange(len(ues)), (draw >= weights).sum(axis=1)]

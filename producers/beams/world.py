"""Vehicles in a beam network: their serving beams, and when they ask for others, as arrays."""

from typing import NamedTuple

import numpy as np

from semiblind.arrays import BoolArray, FloatArray, IntArray
from semiblind.producers.beams.player import MARGIN_DB
from semiblind.producers.emulated import World
from semiblind.producers.habits import strongest_only
from semiblind.producers.radio.beamformed import BeamChannel
from semiblind.producers.radio.links import from_db, to_db
from semiblind.producers.radio.mobility import StreetDrive
from semiblind.producers.scenario import BeamScenario

NO_BEAM = -1
NEIGHBOUR_LOAD = 0.5
"""The share of time in which another sector transmits, on any of its beams."""
CQI_SINR_DB = np.linspace(-6.7, 22.7, 15)
"""The least SINR for CQI 1 to 15."""

_WITHOUT_POSITION = ("serving_rsrp_dbm", "cqi", "time_in_beam_s", "rsrp_change_db")


class Asking(NamedTuple):
    """The UEs that ask for candidates in one step, a row each."""

    ue: IntArray
    serving_beam: IntArray
    previous_beam: IntArray
    """`NO_BEAM` before the first hand-over."""
    features: dict[str, FloatArray]
    """By the name of a numeric request field."""
    rsrp_dbm: FloatArray
    """(rows, beams): what a sweep would measure, to 0.1 dB or whole. NaN: not heard."""
    recent_dbm: FloatArray | None
    """(rows, beams): the strongest few of a step ago, if requests bring their own levels."""
    searched: BoolArray
    """Has just lost its beam, and tried them all to find this one."""


class BeamWorld(World):
    """Every UE measures its serving beam at every step, and starts on the strongest."""

    def __init__(self, scenario: BeamScenario) -> None:
        super().__init__(scenario)
        self.beams = scenario.beams
        self.site_of_beam = [beam.partition("/")[0] for beam in self.beams]
        self._scenario = scenario
        self._channel = BeamChannel(scenario, self._map_rng)
        sites_m = [(site.x_m, site.y_m) for site in scenario.sites]
        self._beam_position_m = np.repeat(sites_m, len(self.beams) // len(sites_m), axis=0)

        self._speed_mps = self._ue_rng.uniform(*scenario.speed_mps, scenario.ues)
        self._drive = StreetDrive(scenario.streets, scenario.sites, self._speed_mps, self._ue_rng)
        self._position_m = self._drive.advance(0)
        heard_dbm = self._channel.sweep(self._position_m, self._fading_rng)
        self._serving = heard_dbm.argmax(axis=1)
        self._previous = np.full(scenario.ues, NO_BEAM)
        self._served_since_s = np.zeros(scenario.ues)
        self._last_dbm = heard_dbm.max(axis=1)
        self._peak_dbm = self._last_dbm.copy()

    def step(self) -> Asking:
        """Move everyone on. A UE asks if its beam is weak, or has fallen since it last asked.

        With `act`, every UE that hears a beam asks.
        """
        scenario, rules = self._scenario, self._scenario.hand_over
        self.visits.begin(self.timeline.steps)
        if self.visits.arrived:
            self._arrive(np.array(self.visits.arrived))
        for change in self.timeline.advance():
            self._channel.apply(change)
        before_m, self._position_m = self._position_m, self._drive.advance(scenario.step_s)
        serving_dbm = self._channel.measure(self._position_m, self._serving, self._fading_rng)
        lost = serving_dbm < scenario.radio.sensitivity_dbm
        searched = lost & scenario.act
        if searched.any():
            found = self._reconnect(np.flatnonzero(searched))
            serving_dbm[found], lost[found] = self._last_dbm[found], False
        weakened = (serving_dbm <= self._peak_dbm - rules.drop_db) | (serving_dbm < rules.weak_dbm)
        ue = np.flatnonzero((weakened | scenario.act) & ~lost)
        asking = self._ask(ue, serving_dbm[ue], before_m[ue], searched[ue])
        self.visits.count_reports(ue)

        self._last_dbm = serving_dbm
        self._peak_dbm = np.where(weakened, serving_dbm, np.maximum(self._peak_dbm, serving_dbm))
        if lost.any() and not scenario.act:
            self._reconnect(np.flatnonzero(lost))
        return asking

    def hand_over(
        self, ue: IntArray, beam: IntArray, rsrp_dbm: FloatArray, serving_dbm: FloatArray
    ) -> None:
        """Move each UE to the beam that it found, if that beat its own by the hysteresis."""
        margin_db = MARGIN_DB if self._scenario.act else self._scenario.hand_over.hysteresis_db
        better = rsrp_dbm > serving_dbm + margin_db
        self._attach(ue[better], beam[better], rsrp_dbm[better])

    def sweep(self, ue: IntArray) -> FloatArray:
        """(UEs, beams): what these UEs measure where they are now, outside any request."""
        return self._sweep_at(self._position_m[ue])

    def _sweep_at(self, position_m: FloatArray) -> FloatArray:
        return self._heard(self._channel.sweep(position_m, self.habit_rng))

    def _heard(self, rsrp_dbm: FloatArray) -> FloatArray:
        rsrp_dbm[rsrp_dbm < self._scenario.radio.sensitivity_dbm] = np.nan
        return _to_tenths(np.rint(rsrp_dbm) if self._scenario.habits.whole_db else rsrp_dbm)

    def _arrive(self, ue: IntArray) -> None:
        """A new visit starts on the strongest beam, with no past."""
        self._reconnect(ue)
        self._previous[ue] = NO_BEAM
        self._served_since_s[ue] = self.timeline.time_s

    def _reconnect(self, ue: IntArray) -> IntArray:
        """These UEs search all beams by themselves. Returns those that found one."""
        heard_dbm = self._channel.sweep(self._position_m[ue], self._fading_rng)
        best_dbm = heard_dbm.max(axis=1)
        found = best_dbm >= self._scenario.radio.sensitivity_dbm
        self._attach(ue[found], heard_dbm.argmax(axis=1)[found], best_dbm[found])
        return ue.compress(found)

    def _attach(self, ue: IntArray, beam: IntArray, rsrp_dbm: FloatArray) -> None:
        moved = ue[beam != self._serving[ue]]
        self._previous[moved] = self._serving[moved]
        self._served_since_s[moved] = self.timeline.time_s
        self._serving[ue] = beam
        self._last_dbm[ue] = self._peak_dbm[ue] = rsrp_dbm

    def _ask(
        self, ue: IntArray, serving_dbm: FloatArray, before_m: FloatArray, searched: BoolArray
    ) -> Asking:
        serving, position_m = self._serving[ue], self._position_m[ue]
        rsrp_dbm = self._channel.sweep(position_m, self._fading_rng)
        rsrp_dbm[np.arange(len(ue)), serving] = serving_dbm
        site_m = self._beam_position_m[serving]
        distance_m = np.hypot(*(position_m - site_m).T)
        features = {
            "serving_rsrp_dbm": serving_dbm,
            "distance_m": distance_m,
            "x_m": position_m[:, 0],
            "y_m": position_m[:, 1],
            "speed_mps": self._speed_mps[ue],
            "cqi": self._cqi(rsrp_dbm, serving, serving_dbm),
            "time_in_beam_s": self.timeline.time_s - self._served_since_s[ue],
            "rsrp_change_db": serving_dbm - self._last_dbm[ue],
            "distance_change_m": distance_m - np.hypot(*(before_m - site_m).T),
            "x_change_m": position_m[:, 0] - before_m[:, 0],
            "y_change_m": position_m[:, 1] - before_m[:, 1],
        }
        habits = self._scenario.habits
        if habits.whole_db:
            features["serving_rsrp_dbm"] = np.rint(serving_dbm)
            features["rsrp_change_db"] = np.rint(serving_dbm) - np.rint(self._last_dbm[ue])
        names = features if habits.position else _WITHOUT_POSITION
        reported = {name: _to_tenths(features[name]) for name in names}
        recent_dbm = None
        if habits.recent_levels:
            recent_dbm = strongest_only(self._sweep_at(before_m), habits.recent_levels)
        heard_dbm = self._heard(rsrp_dbm)
        return Asking(ue, serving, self._previous[ue], reported, heard_dbm, recent_dbm, searched)

    def _cqi(self, rsrp_dbm: FloatArray, serving: IntArray, serving_dbm: FloatArray) -> IntArray:
        radio = self._scenario.radio
        per_sector = radio.beams_per_sector
        shape = len(serving), len(self.beams) // per_sector, per_sector
        power_mw = from_db(rsrp_dbm).reshape(shape)
        power_mw[np.arange(len(serving)), serving // per_sector] = 0
        interference_mw = NEIGHBOUR_LOAD / per_sector * power_mw.sum(axis=(1, 2))
        sinr_db = serving_dbm - to_db(interference_mw + 10 ** (radio.noise_dbm / 10))
        return np.searchsorted(CQI_SINR_DB, sinr_db, side="right")


def _to_tenths(values: FloatArray) -> FloatArray:
    """In double precision, so that each prints with one decimal."""
    return np.divide(np.rint(values * 10), 10, dtype=np.float64)

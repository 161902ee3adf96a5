"""Pedestrians in decoupling clusters, and all that they could measure, as arrays."""

from typing import NamedTuple

import numpy as np

from semiblind.arrays import FloatArray
from semiblind.producers.emulated import World
from semiblind.producers.habits import strongest_only
from semiblind.producers.radio.dual_band import DualBandChannel, Levels
from semiblind.producers.radio.mobility import TrackWalk, track_length_m
from semiblind.producers.scenario import Circle, DecouplingScenario, Line


class Moment(NamedTuple):
    """One step, a row per UE. Columns past a cluster's APs, and an RSRP-only UE's K, are NaN."""

    position_m: FloatArray
    sub6: Levels
    mmwave: Levels


class DecouplingWorld(World):
    """UEs are dealt to the clusters in turn, and to a cluster's tracks by their lengths."""

    def __init__(self, scenario: DecouplingScenario) -> None:
        super().__init__(scenario)
        clusters, ues = scenario.clusters, scenario.ues
        names = list(clusters)
        self.clusters = [names[ue % len(names)] for ue in range(ues)]
        self.aps = [len(clusters[name]) for name in self.clusters]
        rsrp_only_share = scenario.rsrp_only_share if scenario.habits.k_factor else 1
        self.reports_k = self._ue_rng.permutation(ues) >= round(rsrp_only_share * ues)

        self.sites = np.full((max(self.aps), ues), -1)
        """(APs, UEs): where in the scenario's sites each of a UE's APs stands; -1 past the last."""
        for first, sites in enumerate(clusters.values()):
            self.sites[: len(sites), first :: len(names)] = np.array(sites)[:, None]
        self._channel = DualBandChannel(scenario, self._map_rng)
        self._walk = TrackWalk(
            _deal_tracks(scenario), self._ue_rng.uniform(*scenario.speed_mps, ues), self._ue_rng
        )
        self._step_s = scenario.step_s
        self._habits = scenario.habits

    def step(self) -> Moment:
        """Move everyone on, and measure both bands."""
        self.visits.begin(self.timeline.steps)
        self.visits.count_reports(slice(None))
        for change in self.timeline.advance():
            self._channel.apply(change)
        position_m = self._walk.advance(self._step_s)
        sub6, mmwave = self._channel.measure(position_m, self.sites, self._fading_rng)
        no_ap = self.sites.T < 0
        for band in (sub6, mmwave):
            band.rsrp_dbm[no_ap] = band.k_db[no_ap] = np.nan
            band.k_db[~self.reports_k] = np.nan
            if self._habits.whole_db:
                for values in band:
                    np.rint(values, out=values)
        return Moment(position_m.round(1), sub6, mmwave)

    def reported(self, levels: Levels) -> Levels:
        """What UEs pass on of one band's levels."""
        if self._habits.strongest is None:
            return levels
        rsrp_dbm = strongest_only(levels.rsrp_dbm, self._habits.strongest)
        return Levels(rsrp_dbm, np.where(np.isnan(rsrp_dbm), np.nan, levels.k_db))


def _deal_tracks(scenario: DecouplingScenario) -> list[Line | Circle]:
    """A track for each UE."""
    by_cluster: dict[str, list[Line | Circle]] = {name: [] for name in scenario.clusters}
    for track in scenario.tracks:
        by_cluster[track.cluster].append(track)
    dealt = [scenario.tracks[0]] * scenario.ues
    for first, tracks in enumerate(by_cluster.values()):
        ues = len(range(first, scenario.ues, len(by_cluster)))
        ends_m = np.cumsum([track_length_m(track) for track in tracks])
        chosen = np.searchsorted(ends_m, (np.arange(ues) + 0.5) / ues * ends_m[-1])
        dealt[first :: len(by_cluster)] = [tracks[index] for index in chosen]
    return dealt

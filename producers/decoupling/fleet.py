"""Emulated UEs that report 2.6 GHz at every step, and 28 GHz when a decision asked for it."""

from collections import Counter, OrderedDict
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from semiblind.arrays import FloatArray, IntArray
from semiblind.contracts.beams import Feedback
from semiblind.contracts.decoupling import Decision, Measurement, Report
from semiblind.contracts.fields import Purpose
from semiblind.producers.decoupling.world import DecouplingWorld, Moment
from semiblind.producers.emulated import EmulatedFleet, change_event, layout_event
from semiblind.producers.fleet import Announcement
from semiblind.producers.radio.dual_band import Levels
from semiblind.producers.scenario import ApFailure, DecouplingScenario

REMEMBERED_ASKS = 50_000
"""A repeat of one of this many latest asks is recognised."""

_NO_LINK_ON_MMWAVE = 1


class _Ask(NamedTuple):
    ue: int
    step: int
    """Of the report whose decision asked."""
    purpose: Purpose


class DecouplingFleet(EmulatedFleet[_Ask]):
    """A `Fleet` of pedestrians in decoupling clusters."""

    def __init__(self, scenario: DecouplingScenario, run_id: str) -> None:
        self.scenario = scenario
        self._world = world = DecouplingWorld(scenario)
        super().__init__(scenario, world, run_id)
        self._ue_of_stem = {stem: ue for ue, stem in enumerate(self._id_stems)}
        self._aps = np.array(world.aps)
        self._ap_names = np.array([site.name for site in scenario.sites], object)[world.sites.T]
        self._on_mmwave: set[int] = set()
        self._band_step = [-1] * scenario.ues
        """Of the report whose decision each UE's band follows."""
        self._latest: Moment | None = None
        self._asked: dict[int, Purpose] = {}
        self._audits_owed: Counter[int] = Counter()
        self._obeyed: OrderedDict[str, None] = OrderedDict()

    def step(self, now: float) -> list[Report]:
        """One report from each UE."""
        world = self._world
        number = str(world.timeline.steps)
        self._latest = moment = world.step()
        for ue in world.visits.arrived:
            self._on_mmwave.discard(ue)
            self._asked.pop(ue, None)
            self._audits_owed.pop(ue, None)
        sub6 = self._measurements(world.reported(moment.sub6), np.arange(len(world.ues)))
        reports: list[Report] = [
            {"id": stem + number, "time": now, "cluster": cluster, "ue": ue, "sub6": measurement}
            for stem, cluster, ue, measurement in zip(
                self._id_stems, world.clusters, world.ues, sub6, strict=True
            )
        ]
        if self.scenario.habits.position:
            for report, x_m, y_m in zip(reports, *moment.position_m.T.tolist(), strict=True):
                report["x_m"], report["y_m"] = x_m, y_m
        if self.scenario.act:
            for ue, report in enumerate(reports):
                report["on_mmwave"] = ue in self._on_mmwave
        asks = self._take_asks(moment.sub6)
        for ue, purpose in asks.items():
            reports[ue]["measured_for"] = purpose
        ues = list({*asks, *self._measuring_anyway()})
        mmwave = self._measurements(world.reported(moment.mmwave), np.array(ues, np.intp))
        for ue, measurement in zip(ues, mmwave, strict=True):
            reports[ue]["mmwave"] = measurement
        return reports

    def obey(self, answers: Sequence[Decision]) -> list[Feedback]:
        """Note which UEs must measure 28 GHz, and which are on it. Decoupling has no feedback."""
        follows_band = self.scenario.act or self.scenario.habits.free_on_mmwave
        for answer in answers:
            purpose = answer["measure_next"]
            if purpose is None and not follows_band:
                continue
            stem = answer["id"].rstrip("0123456789")
            ue, number = self._ue_of_stem.get(stem), answer["id"].removeprefix(stem)
            if ue is None or not number or answer["id"] in self._obeyed:
                continue
            step = int(number)
            if follows_band:
                self._take_band(ue, step, answer["decoupling_class"])
            if purpose is not None:
                self._obeyed[answer["id"]] = None
                if len(self._obeyed) > REMEMBERED_ASKS:
                    self._obeyed.popitem(last=False)
                ask = _Ask(ue, step, purpose)
                if not self._obedience.puts_off(ask, self._world.timeline.steps):
                    self._note(ask)
        return []

    def truth(self) -> dict[str, Measurement]:
        """By id, what the UEs of the latest step would have measured at 28 GHz, from every AP.

        Answers never alter them, so a second fleet of the same scenario gives those of any step.
        """
        if self._latest is None:
            return {}
        number = str(self._world.timeline.steps - 1)
        mmwave = self._measurements(self._latest.mmwave, np.arange(self.scenario.ues))
        return {stem + number: each for stem, each in zip(self._id_stems, mmwave, strict=True)}

    def layout(self) -> list[Announcement]:
        """An event for each cluster, with its APs in the order of the reports' lists."""
        sites = self.scenario.sites
        return [
            layout_event(cluster, (sites[ap] for ap in aps))
            for cluster, aps in self.scenario.clusters.items()
        ]

    def take_changes(self) -> list[Announcement]:
        """A failure is told to its AP's cluster, and a blockage to every cluster."""
        return [
            change_event(cluster, change)
            for change in self._world.timeline.take_changes()
            for cluster in dict.fromkeys(
                site.cluster
                for site in self.scenario.sites
                if not isinstance(change, ApFailure) or site.name == change.site
            )
        ]

    def _take_band(self, ue: int, step: int, decoupling_class: int) -> None:
        """Unless a later decision has overtaken this one, or its UE has left."""
        if step <= self._band_step[ue] or step < self._world.visits.first_step[ue]:
            return
        self._band_step[ue] = step
        if decoupling_class == _NO_LINK_ON_MMWAVE:
            self._on_mmwave.discard(ue)
        else:
            self._on_mmwave.add(ue)

    def _note(self, ask: _Ask) -> None:
        ue, step, purpose = ask
        if step < self._world.visits.first_step[ue]:
            return
        if purpose == "audit":
            self._audits_owed[ue] += 1
        else:
            self._asked[ue] = purpose

    def _take_asks(self, sub6: Levels) -> dict[int, Purpose]:
        """One measurement serves all of a UE's asks, except that each audit gets its own."""
        for ask in self._obedience.due(self._world.timeline.steps - 1):
            self._note(ask)
        asks, self._asked = self._asked, {}
        for ue in self._audits_owed:
            asks[ue] = "audit"
        self._audits_owed -= Counter(self._audits_owed.keys())
        if not self._obedience.may_ignore:
            return asks
        best_dbm = np.fmax.reduce(sub6.rsrp_dbm, axis=1, initial=-np.inf)
        return {ue: why for ue, why in asks.items() if not self._obedience.ignores(best_dbm[ue])}

    def _measuring_anyway(self) -> set[int]:
        if not (share := self.scenario.habits.free_share):
            return self._on_mmwave
        by_chance = self._world.habit_rng.random(self.scenario.ues) < share
        return self._on_mmwave.union(np.flatnonzero(by_chance).tolist())

    def _measurements(self, levels: Levels, ues: IntArray) -> list[Measurement]:
        rows: list[list[Any]]
        if self.scenario.habits.strongest is None:
            rows = [_by_position(values[ues], self._aps[ues]) for values in levels]
        else:
            rows = [_by_name(values[ues], self._ap_names[ues]) for values in levels]
        return [
            {"rsrp_dbm": rsrp_dbm, "k_db": k_db} if reports_k else {"rsrp_dbm": rsrp_dbm}
            for rsrp_dbm, k_db, reports_k in zip(
                *rows, self._world.reports_k[ues].tolist(), strict=True
            )
        ]


def _by_name(values: FloatArray, names: NDArray[np.object_]) -> list[dict[str, float]]:
    """Each row without its NaNs."""
    there = ~np.isnan(values)
    pairs = zip(names[there].tolist(), values[there].tolist(), strict=True)
    return [dict(islice(pairs, count)) for count in there.sum(axis=1).tolist()]


def _by_position(values: FloatArray, aps: IntArray) -> list[list[float | None]]:
    """Each row cut to its number of APs, with None for NaN."""
    cells = values.astype(object)
    cells[np.isnan(values)] = None
    rows: list[list[float | None]] = cells.tolist()
    for row in np.flatnonzero(aps < values.shape[1]).tolist():
        del rows[row][aps[row] :]
    return rows

"""Emulated UEs that report 2.6 GHz at every step, and 28 GHz when a decision asked for it."""

from collections import Counter, OrderedDict
from collections.abc import Sequence

import numpy as np

from semiblind.arrays import FloatArray, IntArray
from semiblind.contracts.beams import Feedback
from semiblind.contracts.decoupling import Decision, Measurement, Purpose, Report
from semiblind.producers.announcements import change_event, layout_event
from semiblind.producers.decoupling.world import DecouplingWorld, Moment
from semiblind.producers.fleet import Announcement
from semiblind.producers.radio.dual_band import LinkLevels
from semiblind.producers.scenario import DecouplingScenario
from semiblind.producers.scenario_parts import ApFailure

REMEMBERED_ASKS = 50_000
"""A repeat of one of this many latest asks is recognised."""


class DecouplingFleet:
    """A `Fleet` of a scenario's UEs. None of them waits for its decision."""

    def __init__(self, scenario: DecouplingScenario, run_id: str) -> None:
        self.scenario = scenario
        self._world = world = DecouplingWorld(scenario)
        self._id_stems = [f"{run_id}:{ue}:" for ue in world.ues]
        self._ue_of_stem = {stem: ue for ue, stem in enumerate(self._id_stems)}
        self._aps = np.array(world.aps)
        self._latest: Moment | None = None
        self._asked: dict[int, Purpose] = {}
        self._audits_owed: Counter[int] = Counter()
        self._obeyed: OrderedDict[str, None] = OrderedDict()

    @property
    def step_s(self) -> float:
        """Simulated seconds that one step covers."""
        return self.scenario.step_s

    def step(self, now: float) -> list[Report]:
        """One report from each UE."""
        world = self._world
        number = str(world.timeline.steps)
        self._latest = moment = world.step()
        sub6 = self._measurements(moment.sub6, np.arange(len(world.ues)))
        x_m, y_m = moment.position_m.T.tolist()
        reports: list[Report] = [
            {
                "id": stem + number,
                "time": now,
                "cluster": cluster,
                "ue": ue,
                "sub6": measurement,
                "x_m": x,
                "y_m": y,
            }
            for stem, cluster, ue, measurement, x, y in zip(
                self._id_stems, world.clusters, world.ues, sub6, x_m, y_m, strict=True
            )
        ]
        asks = self._take_asks()
        mmwave = self._measurements(moment.mmwave, np.fromiter(asks, np.intp))
        for (index, purpose), measurement in zip(asks.items(), mmwave, strict=True):
            reports[index]["mmwave"] = measurement
            reports[index]["measured_for"] = purpose
        return reports

    def obey(self, answers: Sequence[Decision]) -> list[Feedback]:
        """Note which UEs must measure 28 GHz. Decoupling has no feedback."""
        for answer in answers:
            purpose = answer["measure_next"]
            if purpose is None or answer["id"] in self._obeyed:
                continue
            ue = self._ue_of_stem.get(answer["id"].rstrip("0123456789"))
            if ue is None:
                continue
            self._obeyed[answer["id"]] = None
            if len(self._obeyed) > REMEMBERED_ASKS:
                self._obeyed.popitem(last=False)
            if purpose == "audit":
                self._audits_owed[ue] += 1
            else:
                self._asked[ue] = purpose
        return []

    def truth(self) -> dict[str, Measurement]:
        """By id, the 28 GHz values that the latest step's reports carried or would have carried.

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

    def _take_asks(self) -> dict[int, Purpose]:
        """One measurement serves all of a UE's asks, except that each audit gets its own."""
        asks, self._asked = self._asked, {}
        for ue in self._audits_owed:
            asks[ue] = "audit"
        self._audits_owed -= Counter(self._audits_owed.keys())
        return asks

    def _measurements(self, band: LinkLevels, ues: IntArray) -> list[Measurement]:
        aps = self._aps[ues]
        return [
            {"rsrp_dbm": rsrp_dbm, "k_db": k_db} if reports_k else {"rsrp_dbm": rsrp_dbm}
            for rsrp_dbm, k_db, reports_k in zip(
                _per_ap(band.rsrp_dbm[ues], aps),
                _per_ap(band.k_db[ues], aps),
                self._world.reports_k[ues].tolist(),
                strict=True,
            )
        ]


def _per_ap(values: FloatArray, aps: IntArray) -> list[list[float | None]]:
    """Each row cut to its number of APs, with None for NaN."""
    cells = values.astype(object)
    cells[np.isnan(values)] = None
    rows: list[list[float | None]] = cells.tolist()
    for row in np.flatnonzero(aps < values.shape[1]).tolist():
        del rows[row][aps[row] :]
    return rows

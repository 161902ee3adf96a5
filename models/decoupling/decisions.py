"""Turns classes into decisions that name a band and an AP for both links."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np

from semiblind.arrays import FloatArray, IntArray
from semiblind.contracts.decoupling import Decision, Link, Measurement, Report
from semiblind.contracts.limits import MAX_APS
from semiblind.models.decoupling.classes import MMWAVE_DOWNLINK, MMWAVE_UPLINK
from semiblind.models.decoupling.features import NO_AP, Batch
from semiblind.models.decoupling.records import ASKS, SOURCES
from semiblind.models.decoupling.samples import Ap, Label, strongest

# Decisions share these objects. The last entry serves NO_AP.
_POSITIONS = [*range(MAX_APS), None]
_SUB6 = [Link(band="sub6", ap=ap) for ap in _POSITIONS]
_MMWAVE = [Link(band="mmwave", ap=ap) for ap in _POSITIONS]


class Verdicts(NamedTuple):
    """What the compiled loops say of each report of a batch."""

    answers: IntArray
    """(reports, 4): the class, or 0 for none but the thresholds'; the thresholds' class; the place
    in SOURCES; and the model's version."""
    beliefs: FloatArray
    """(reports, 3): the confidence, the RSRP to expect and the doubt. NaN for none."""
    asks: IntArray
    """(reports,): places in ASKS."""

    @classmethod
    def empty(cls, reports: int) -> "Verdicts":
        """To be filled."""
        return cls(
            np.empty((reports, 4), np.int64), np.empty((reports, 3)), np.empty(reports, np.int64)
        )


class Partners:
    """The 28 GHz AP to advise for a named 2.6 GHz one, as the bands may have different names."""

    def __init__(self) -> None:
        self.by_name: dict[str, Ap] = {}
        self._known: set[Ap] = set()
        """At 28 GHz."""
        self.names_differ = False
        """True while no name has been seen in both bands."""

    def learn(self, sub6: Measurement, mmwave: Measurement, best: Ap | None) -> None:
        """A name known at 28 GHz stands for itself. Any other, for the AP that was best there
        when it last was the best at 2.6 GHz."""
        rsrp_dbm, by_name = sub6["rsrp_dbm"], self.by_name
        if not isinstance(rsrp_dbm, dict) or best is None:
            return
        names = mmwave["rsrp_dbm"]
        aps: Collection[Ap] = range(len(names)) if isinstance(names, list) else names
        if not self._known:
            self.names_differ = True
        self.names_differ = self.names_differ and rsrp_dbm.keys().isdisjoint(aps)
        if not self._known.issuperset(aps):
            if len(self._known) > MAX_APS:
                self._known.clear()
            self._known.update(aps)
            by_name |= {ap: ap for ap in aps if isinstance(ap, str)}
        if self._known.issuperset(rsrp_dbm):
            return
        if isinstance(name := strongest(rsrp_dbm)[1], str) and name not in self._known:
            by_name[name] = best
        while len(by_name) > 2 * MAX_APS:
            del by_name[next(iter(by_name))]

    def advice(self, batch: Batch, best: int) -> Ap | None:
        """For an entry of `batch.best`."""
        if best < MAX_APS:
            return None if best == NO_AP else best
        name = batch.names[best - MAX_APS]
        return self.by_name.get(name, None if self.names_differ else name)


def decide(
    reports: Sequence[Report],
    batch: Batch,
    verdicts: Verdicts,
    partners: Partners,
    now: float,
    stale: bool = False,
) -> list[Decision]:
    """A decision for each report, from its 2.6 GHz values."""
    names, decisions = batch.names, list[Any]()
    for report, (by_k, by_rsrp), (predicted, baseline, source, version), beliefs, ask in zip(
        reports,
        batch.best.tolist(),
        verdicts.answers.tolist(),
        verdicts.beliefs.tolist(),
        verdicts.asks.tolist(),
        strict=True,
    ):
        answered, (confidence, rsrp_dbm, _) = predicted or baseline, beliefs
        uplink = downlink = (
            _SUB6[by_rsrp]
            if by_rsrp < MAX_APS
            else {"band": "sub6", "ap": names[by_rsrp - MAX_APS]}
        )
        if answered in MMWAVE_UPLINK:
            uplink = (
                _MMWAVE[by_k]
                if by_k < MAX_APS
                else {"band": "mmwave", "ap": partners.advice(batch, by_k)}
            )
        if answered in MMWAVE_DOWNLINK:
            downlink = (
                _MMWAVE[by_rsrp]
                if by_rsrp < MAX_APS
                else {"band": "mmwave", "ap": partners.advice(batch, by_rsrp)}
            )
        decisions.append(
            {
                "id": report["id"],
                "time": report["time"],
                "decided_at": now,
                "cluster": report["cluster"],
                "ue": report["ue"],
                "decoupling_class": answered,
                "uplink": uplink,
                "downlink": downlink,
                "predicted_class": predicted or None,
                "baseline_class": baseline,
                "confidence": confidence if confidence == confidence else None,
                "expected_rsrp_dbm": rsrp_dbm if rsrp_dbm == rsrp_dbm else None,
                "source": SOURCES[source],
                "model_version": version,
                "measure_next": ASKS[ask],
                "stale": stale,
            }
        )
    return decisions


def decide_from_measurement(decision: Decision, sub6: Measurement, label: Label) -> None:
    """Correct a blind decision with the class and the best APs at 28 GHz."""
    decision["decoupling_class"], decision["source"] = label.true_class, "measured"
    if label.true_class != 3:
        link = Link(band="sub6", ap=strongest(sub6["rsrp_dbm"])[1])
        decision["uplink"] = decision["downlink"] = link
    if label.true_class in MMWAVE_UPLINK:
        decision["uplink"] = {"band": "mmwave", "ap": label.uplink_ap}
    if label.true_class in MMWAVE_DOWNLINK:
        decision["downlink"] = {"band": "mmwave", "ap": label.downlink_ap}

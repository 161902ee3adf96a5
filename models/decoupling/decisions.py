"""Turns classes into decisions that name a band and an AP for both links."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

from semiblind.arrays import IntArray
from semiblind.contracts.decoupling import Decision, Link, Purpose, Report
from semiblind.contracts.limits import MAX_APS
from semiblind.models.decoupling.classes import MMWAVE_DOWNLINK, MMWAVE_UPLINK
from semiblind.models.decoupling.levels import Levels, best_ap, best_uplink_ap

# Decisions share these objects. The last entry serves index -1: no AP was heard.
_APS = [*range(MAX_APS), None]
_SUB6 = [Link(band="sub6", ap=ap) for ap in _APS]
_MMWAVE = [Link(band="mmwave", ap=ap) for ap in _APS]


class Aps(NamedTuple):
    """Each report's best AP in one band, or -1."""

    by_k: list[int]
    by_rsrp: list[int]


def best_aps(band: Levels) -> Aps:
    """The APs that a mmWave uplink, and every other link, would take."""
    return Aps(best_uplink_ap(band).tolist(), best_ap(band.rsrp_dbm).tolist())


class Guesses(NamedTuple):
    """Classes from 2.6 GHz alone, each (reports,)."""

    answered: IntArray
    svm: IntArray | None
    baseline: IntArray
    source: Literal["svm", "thresholds"]


def blind_decisions(
    reports: Sequence[Report],
    guesses: Guesses,
    aps: Aps,
    asks: Sequence[Purpose | None],
    model_version: int,
    now: float,
) -> list[Decision]:
    """A decision for each report, from its 2.6 GHz values."""
    has_model, source = guesses.svm is not None, guesses.source
    return [
        {
            "id": report["id"],
            "time": report["time"],
            "decided_at": now,
            "cluster": report["cluster"],
            "ue": report["ue"],
            "decoupling_class": answered,
            "uplink": _MMWAVE[by_k] if answered in MMWAVE_UPLINK else _SUB6[by_rsrp],
            "downlink": _MMWAVE[by_rsrp] if answered in MMWAVE_DOWNLINK else _SUB6[by_rsrp],
            "predicted_class": answered if has_model else None,
            "baseline_class": baseline,
            "source": source,
            "model_version": model_version,
            "measure_next": ask,
        }
        for report, answered, baseline, by_k, by_rsrp, ask in zip(
            reports,
            guesses.answered.tolist(),
            guesses.baseline.tolist(),
            *aps,
            asks,
            strict=True,
        )
    ]


def decide_from_measurement(
    decision: Decision, true_class: int, sub6_ap: int, uplink_ap: int, downlink_ap: int
) -> None:
    """Correct a blind decision with the class and the best APs at 28 GHz."""
    decision["decoupling_class"] = true_class
    decision["source"] = "measured"
    decision["uplink"] = _MMWAVE[uplink_ap] if true_class in MMWAVE_UPLINK else _SUB6[sub6_ap]
    decision["downlink"] = _MMWAVE[downlink_ap] if true_class in MMWAVE_DOWNLINK else _SUB6[sub6_ap]

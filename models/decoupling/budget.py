"""Chooses which blind reports to follow with a 28 GHz measurement."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from semiblind.arrays import FloatArray, IntArray
from semiblind.contracts.decoupling import Purpose, Report
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.models.decoupling.svm import Prediction

_MAX_SAVED = 100.0
_MAX_DEBT = 350.0
_EARNED = 0.97
"""Audits are drawn whatever the balance; the rest of the budget absorbs their ups and downs."""
_DOUBT_WHEN_EMPTY, _DOUBT_WHEN_RICH, _RICH = 1.0, 0.3, 30.0
_DISPUTED = 2.0


def doubt(prediction: Prediction, baseline: IntArray) -> FloatArray:
    """High near a boundary, far from all that is known, and where the thresholds disagree."""
    unsure = np.sqrt(np.abs(prediction.remoteness)) / (prediction.margin.clip(0, 1) + 0.1)
    return np.asarray(np.where(prediction.classes == baseline, unsure, _DISPUTED * unsure))


@dataclass
class Budget:
    """A token bucket: each report earns its share of a measurement, and each ask spends one."""

    balance: float = 0.0

    def spend(self, measurements: float) -> None:
        """Pay for measurements that were not chosen here."""
        self.balance = max(self.balance - measurements, -_MAX_DEBT)

    def choose(
        self,
        reports: Sequence[Report],
        doubts: FloatArray,
        probed: set[str],
        settings: DecouplingSettings,
        rng: np.random.Generator,
    ) -> list[Purpose | None]:
        """What to ask after each report. `probed` holds the UEs probed since the last fit."""
        asks: list[Purpose | None] = [None] * len(doubts)
        audited = rng.random(len(doubts)) < settings.audit_share
        rows = np.flatnonzero(audited | (doubts > _DOUBT_WHEN_RICH) if settings.probes else audited)
        rate, earned_through = _EARNED * settings.mmwave_budget, 0
        for row, audit, unsure in zip(
            rows.tolist(), audited[rows].tolist(), doubts[rows].tolist(), strict=True
        ):
            self._earn(rate * (row + 1 - earned_through))
            earned_through = row + 1
            if audit:
                asks[row] = "audit"
            elif self._affords(unsure) and not _label_is_coming(reports[row], probed):
                asks[row] = "probe"
                probed.add(reports[row]["ue"])
            self.balance -= asks[row] is not None
        self._earn(rate * (len(doubts) - earned_through))
        return asks

    def _affords(self, unsure: float) -> bool:
        """The lower the balance, the more doubt a probe needs."""
        wealth = min(self.balance / _RICH, 1)
        needed: float = _DOUBT_WHEN_EMPTY * (_DOUBT_WHEN_RICH / _DOUBT_WHEN_EMPTY) ** wealth
        return self.balance >= 1 and unsure > needed

    def _earn(self, amount: float) -> None:
        self.balance = min(self.balance + amount, _MAX_SAVED)


def _label_is_coming(report: Report, probed: set[str]) -> bool:
    """Until the SVM has been fitted on a UE's last measurement, another would tell it the same."""
    return bool(report.get("measured_for")) or report["ue"] in probed

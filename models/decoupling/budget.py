"""Chooses which blind reports to follow with a 28 GHz measurement."""

from dataclasses import dataclass

import numpy as np

from semiblind.messages.decoupling import Purpose
from semiblind.models.arrays import FloatArray
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.models.decoupling.svm import Prediction

_MAX_SAVED = 100.0
_MAX_DEBT = 5000.0
_EARNED = 0.97
"""Audits are drawn whatever the balance; the rest of the budget absorbs their ups and downs."""
B = dict(lo=0.5, hi=0.5, far=0.2, full=50.0, m=1e9)


def doubt(prediction: Prediction) -> FloatArray:
    """Above 0 where a probe could be worth its cost; 1 at a boundary or in an unknown place."""
    result: FloatArray = np.maximum(
        1 - prediction.margin,
        np.where(prediction.margin < B["m"], prediction.remoteness / B["far"] * 0.5, 0),
    )
    return result


@dataclass
class Budget:
    """A token bucket: each report earns its share of a measurement, and each ask spends one."""

    balance: float = 0.0

    def spend(self, measurements: float) -> None:
        """Pay for measurements that were not chosen here."""
        self.balance = max(self.balance - measurements, -_MAX_DEBT)

    def choose(
        self, doubts: FloatArray, settings: DecouplingSettings, rng: np.random.Generator
    ) -> list[Purpose | None]:
        """What to ask after each report. The lower the balance, the more doubt a probe needs."""
        asks: list[Purpose | None] = [None] * len(doubts)
        audited = rng.random(len(doubts)) < settings.audit_share
        wanted = audited | (doubts > B["lo"]) if settings.probes else audited
        rows = np.flatnonzero(wanted)
        rate, earned_through = _EARNED * settings.mmwave_budget, 0
        for row, audit, unsure in zip(
            rows.tolist(), audited[rows].tolist(), doubts[rows].tolist(), strict=True
        ):
            self._earn(rate * (row + 1 - earned_through))
            earned_through = row + 1
            need = B["hi"] + (B["lo"] - B["hi"]) * min(self.balance / B["full"], 1)
            if audit or (self.balance >= 1 and unsure > need):
                asks[row] = "audit" if audit else "probe"
                self.balance -= 1
        self._earn(rate * (len(doubts) - earned_through))
        return asks

    def _earn(self, amount: float) -> None:
        self.balance = min(self.balance + amount, _MAX_SAVED)

"""Who measures next: audits drawn at random, and probes where the learner is in doubt.

The budget is a token bucket. Each message earns its share of a measurement, and each ask spends
one. The more is saved, the less a probe needs to be worth.
"""

from dataclasses import dataclass
from math import inf, log1p
from random import Random
from typing import NamedTuple

from pydantic import NonNegativeFloat, NonNegativeInt

from semiblind.contracts.fields import Purpose
from semiblind.models.ues import Ue

MOST_SAVED = 50.0
_EARNED = 0.985
"""Audits are drawn whatever the balance, so a little is held back for their ups and downs."""
_REPAID = 1 / 3
"""Of the earnings, while there is a debt."""
_PATIENCE_PROBES = 2.0
"""A UE that ignores a probe waits for the next until it has earned this many."""


class Prices(NamedTuple):
    """What a probe must be worth."""

    when_empty: float
    saved_to_halve: float
    lowest: float = 0.0


@dataclass(slots=True)
class Spending:
    """What is saved of a budget. Input that is fed again after a crash draws the same audits."""

    balance: float = 0.0
    debt: NonNegativeFloat = 0.0
    """Measurements by which a training window ran over."""
    draws: NonNegativeInt = 0
    until_audit: float = 0.0


class Budget:
    """One scope's. `share` is the most that audits and probes together may measure."""

    def __init__(
        self, seed: str, share: float, audit_share: float, prices: Prices | None, spending: Spending
    ) -> None:
        """With no `prices` there are no probes."""
        self._seed, self._share, self._spending = seed, _EARNED * share, spending
        self.audits = audit_share > 0
        self.probes = prices if share > audit_share else None
        # Audits are the events of a Poisson process, in which each message takes this long.
        self._hazard = inf if audit_share >= 1 else -log1p(-audit_share)
        if not spending.draws:
            self._draw()

    def choose(self, ue: Ue, weight: float, worth: float, earns: float = 1.0) -> Purpose | None:
        """What to ask of a UE whose message counts for `weight`. The caller then calls `pay`.

        Audits take no notice of `worth`, and probes never displace one, so they stay unbiased.
        """
        spending, earned = self._spending, earns * self._share
        if spending.debt:
            repaid = min(spending.debt, _REPAID * earned)
            spending.debt, earned = spending.debt - repaid, earned - repaid
        if spending.balance < MOST_SAVED:
            spending.balance += earned
        spending.until_audit -= weight * self._hazard
        if spending.until_audit < 0:
            self._draw()
            return "audit"
        prices = self.probes
        if not prices or spending.balance < 1 or ue.reports < ue.probed_until:
            return None
        price = prices.when_empty * 0.5 ** (spending.balance / prices.saved_to_halve)
        if worth * weight <= price or worth <= prices.lowest:
            return None
        ue.probed_until = ue.reports + _PATIENCE_PROBES / self._share
        return "probe"

    def pay(self) -> None:
        """For a measurement that costs something."""
        self._spending.balance = max(self._spending.balance - 1, -MOST_SAVED)

    def owe(self, measurements: int, most: int) -> None:
        """Pay by and by for those by which a training window ran over."""
        self._spending.debt = min(self._spending.debt + max(measurements, 0), most)

    def _draw(self) -> None:
        spending = self._spending
        spending.draws += 1
        spending.until_audit = Random(f"{self._seed}/{spending.draws}").expovariate(1)

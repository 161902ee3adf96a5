"""Chooses which reports to follow with a 28 GHz measurement, and notes who fails to bring it.

The budget is a token bucket: each report earns its share of a measurement, and each ask spends one.
"""

from math import exp
from typing import Any

import numpy as np

from semiblind.arrays import FloatArray, IntArray
from semiblind.models.compiled import compiled
from semiblind.models.decoupling.records import SLOTS

NOTHING, TRAINING, AUDIT, PROBE = range(4)
"""Places in ASKS."""
PROMISED, MEASURED, AUDITED = 1, 2, 3
"""What a report brings: `measured_for` alone, a measurement, or one for an audit."""
PRIOR_LAG = 4.0

_MAX_SAVED = 50.0
_EARNED = 0.985
"""Audits are drawn whatever the balance; the rest of the budget absorbs their ups and downs."""
_DOUBT_WHEN_EMPTY, _SAVED_TO_HALVE = 0.45, 6.0
_LATE_REPORTS, _LATE_S = 10, 5.0
"""An audit that is later by both measures may have waited for better reception."""


@compiled
def ask(
    budgets: Any,
    waits: Any,
    visits: FloatArray,
    beliefs: FloatArray,
    start: int,
    stop: int,
    brought: int,
    asking: int,
    now: float,
    asks: IntArray,
) -> tuple[int, int, int, bool]:
    """Fill `asks` for rows `start` to `stop`, of which only the last may have `brought` anything.

    `asking` is NOTHING, TRAINING, or AUDIT for audits and probes. Returns the numbers of asks, of
    audits among them and of audits gone missing, and whether a measurement that came may be scored.
    """
    budget = budgets[0]
    asked = audits = missed = 0
    in_time = True
    for row in range(start, stop):
        slot = int(visits[row]) % SLOTS
        wait, last = waits[slot], row == stop - 1
        if wait.ticket != visits[row] or asking == TRAINING:
            wait.ticket, wait.owed, wait.overdue, wait.probed = int(visits[row]), 0, 0, 0
        if last and brought >= MEASURED:
            lost, in_time = settle(budgets, waits, slot, brought, now)
            missed += lost
        asks[row] = asking
        if asking == AUDIT:
            patience = min(2 * budget.lag, 50.0) + 1
            wait.waited += 1
            wait.probed = max(wait.probed - 1, 0)
            if wait.owed and wait.waited > patience:
                missed += wait.owed
                wait.overdue, wait.owed = wait.overdue + wait.owed, 0
            expected = wait.owed or wait.probed or (last and brought == PROMISED)
            asks[row] = _choose(budget, 0.0 if expected else beliefs[row, -1])
            if asks[row] == PROBE:
                wait.probed = round(patience)
            elif asks[row] == AUDIT:
                if not wait.owed:
                    wait.waited, wait.asked_at = 0, now
                wait.owed += 1
                audits += 1
        asked += asks[row] != NOTHING
    return asked, audits, missed, in_time


@compiled
def settle(budgets: Any, waits: Any, slot: int, brought: int, now: float) -> tuple[int, bool]:
    """A measurement has come. Returns the change in missing audits, and whether it is in time."""
    budget, wait = budgets[0], waits[slot]
    wait.probed = 0
    if brought != AUDITED or not (wait.owed or wait.overdue):
        return 0, True
    in_time = wait.waited <= _LATE_REPORTS or now - wait.asked_at <= _LATE_S
    if in_time:
        budget.lag = max(0.9 * budget.lag, wait.waited)
    if wait.owed:
        # A client may keep only the latest ask, so one audit settles all that are on their way.
        wait.owed = 0
        return int(not in_time), in_time
    wait.overdue -= 1
    return -int(in_time), in_time


@compiled
def _choose(budget: Any, doubt: float) -> int:
    """The more is saved, the less doubt a probe needs."""
    repaid = min(budget.debt, budget.rate / 3)
    budget.debt -= repaid
    budget.balance = min(budget.balance + _EARNED * budget.rate - repaid, _MAX_SAVED)
    needed = _DOUBT_WHEN_EMPTY * exp(-0.693 * budget.balance / _SAVED_TO_HALVE)
    if _is_audit(budget):
        budget.balance = max(budget.balance - 1, -_MAX_SAVED)
        return AUDIT
    if budget.probes and budget.balance >= 1 and doubt > needed:
        budget.balance -= 1
        return PROBE
    return NOTHING


@compiled
def _is_audit(budget: Any) -> bool:
    """One report, at random, of each stretch of 1 / `audit_share`.

    Every report is as likely as any other, but audits do not bunch up and starve the probes. The
    state is a count, so input that is fed again after a crash draws the same.
    """
    start = budget.draws * budget.audit_share
    budget.draws += 1
    end = budget.draws * budget.audit_share
    for stretch in range(int(start), int(end) + 1):
        if start <= stretch + _uniform(budget.seed, stretch + 1) < end:
            return True
    return False


@compiled
def _uniform(seed: Any, number: int) -> float:
    """The number-th draw of SplitMix64."""
    x = seed + np.uint64(number) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((x ^ (x >> np.uint64(31))) >> np.uint64(11)) / 2.0**53

"""What follows from band decisions, and from the periodic rule that gNBs use today.

A band holds until the UE's next report, so it is judged on that report's level.
"""

from itertools import product
from math import inf
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from semiblind.arrays import BoolArray, FloatArray, IntArray
from semiblind.models.compiled import compiled
from semiblind.models.ues import PING_PONG_REPORTS

TOLERANCE_DB = 1.0
"""A link is on the wrong band only if its level is further than this on the other side."""
SETTLING_SHARE = 1 / 4
"""Of the rows, the first of which are left out of the outcomes."""

_EVERY = (1, 2, 3, 5, 8, 12, 20, 40)
_MARGINS_DB = (0.0, 1.0, 3.0)
_WRONGLY_ON, _WRONGLY_OFF, _SWITCH, _PING_PONG = range(4)


class Drive(NamedTuple):
    """A recording, as a rule for bands sees it."""

    ue: IntArray
    """(rows,): numbers from 0."""
    past_db: FloatArray
    """(rows, 2): how far the uplink's and the downlink's level lie above their limits, or NaN."""
    sub6_dbm: FloatArray
    """(rows,): the highest."""


class Rule(NamedTuple):
    """What a gNB does with a UE that is on 2.6 GHz."""

    every: int
    """It gives a gap in every Nth report, starting with the first."""
    margin_db: float
    """A link moves once its level is this far past the limit."""
    gate_dbm: float = -inf
    """There is no gap while 2.6 GHz is below this."""
    blind_dbm: float = inf
    """From this level on it tries 28 GHz with no gap."""


class Outcome(NamedTuple):
    """Of one contender."""

    figures: dict[str, float]
    trouble: FloatArray
    """For each row that counts. Its mean is `trouble_per_100`."""


def outcome_of(drive: Drive, on_mmwave: BoolArray, gap: BoolArray) -> Outcome:
    """`on_mmwave` is (rows, 2), after each report. The figures are the means of both links."""
    first = int(SETTLING_SHARE * len(gap))
    events, is_judged = (each[first:] for each in _events(drive.ue, drive.past_db, on_mmwave))
    # A UE's last report has no next one, so wrong bands are counted among the others.
    judged = max(is_judged.mean(), 1e-9)
    events[:, [_WRONGLY_ON, _WRONGLY_OFF]] /= judged
    on, off, switches, ping_pongs = events.mean(axis=0).tolist()
    figures = {
        "gaps_per_100": 100 * float(gap[first:].mean()),
        "wrong_band_per_100": on + off,
        "wrongly_on_mmwave_per_100": on,
        "wrongly_off_mmwave_per_100": off,
        "switches_per_100": switches,
        "ping_pongs_per_100": ping_pongs,
        "trouble_per_100": on + off + ping_pongs / 2,
    }
    return Outcome(figures, events @ np.array([1, 1, 0, 0.5]))


def best_periodic(drive: Drive, gaps_per_100: float) -> tuple[Rule, Outcome]:
    """Tuned on this very drive: the least trouble with no more gaps than given."""
    levels = pd.Series(drive.sub6_dbm).replace(-inf, np.nan)
    gates, blinds = levels.quantile([0.2, 0.4, 0.6]), levels.quantile([0, 0.3, 0.6])
    rules = map(Rule._make, product(_EVERY, _MARGINS_DB, [-inf, *gates], [inf, *blinds]))
    return _best(drive, [*rules, Rule(1, 0.0, gate_dbm=inf)], gaps_per_100)


def measuring_all(drive: Drive) -> Outcome:
    """A gap in every report, with the best of the margins."""
    return _best(drive, [Rule(1, margin_db) for margin_db in _MARGINS_DB], inf)[1]


def _best(drive: Drive, rules: list[Rule], gaps_per_100: float) -> tuple[Rule, Outcome]:
    first = int(SETTLING_SHARE * len(drive.ue))
    played = ((rule, _play(drive.ue, drive.past_db, drive.sub6_dbm, *rule)) for rule in rules)
    allowed = (
        (rule, outcome_of(drive, on, gap))
        for rule, (on, gap) in played
        if 100 * gap[first:].mean() <= gaps_per_100
    )
    return min(allowed, key=lambda each: each[1].figures["trouble_per_100"])


@compiled
def _play(
    ue: IntArray,
    past_db: FloatArray,
    sub6_dbm: FloatArray,
    every: int,
    margin_db: float,
    gate_dbm: float,
    blind_dbm: float,
) -> tuple[Any, Any]:
    on, gap = np.zeros(past_db.shape, np.bool_), np.zeros(len(ue), np.bool_)
    held, age = np.zeros((ue.max() + 1, 2), np.bool_), np.zeros(ue.max() + 1, np.int64)
    for row in range(len(ue)):
        at = ue[row]
        is_free = held[at, 0] or held[at, 1]
        is_due = not is_free and age[at] % every == 0 and sub6_dbm[row] >= gate_dbm
        gap[row] = is_due and sub6_dbm[row] < blind_dbm
        for link in range(2):
            if not (is_free or gap[row]):
                held[at, link] = is_due
            elif not np.isnan(past_db[row, link]):
                held[at, link] = past_db[row, link] > (-margin_db if held[at, link] else margin_db)
            on[row, link] = held[at, link]
        age[at] += 1
    return on, gap


@compiled
def _events(ue: IntArray, past_db: FloatArray, on: BoolArray) -> tuple[Any, Any]:
    """(rows, 4), where one on both links is 100; and whether a row's band could be judged."""
    events, is_judged = np.zeros((len(ue), 4)), np.zeros(len(ue), np.bool_)
    latest, age = np.full(ue.max() + 1, -1), np.zeros(ue.max() + 1)
    moved_at = np.full((ue.max() + 1, 2), -np.inf)
    for row in range(len(ue)):
        at, before = ue[row], latest[ue[row]]
        for link in range(2):
            was_on, level_db = before >= 0 and on[before, link], past_db[row, link]
            if before >= 0 and not np.isnan(level_db):
                is_judged[before] = True
                events[before, _WRONGLY_ON] += 50 * (was_on and level_db <= -TOLERANCE_DB)
                events[before, _WRONGLY_OFF] += 50 * (not was_on and level_db > TOLERANCE_DB)
            if on[row, link] != was_on:
                events[row, _SWITCH] += 50
                events[row, _PING_PONG] += 50 * (age[at] - moved_at[at, link] <= PING_PONG_REPORTS)
                moved_at[at, link] = age[at]
        latest[at], age[at] = row, age[at] + 1
    return events, is_judged


def periodic_classes(rows: pd.DataFrame, share: float) -> tuple[dict[str, Any], IntArray]:
    """As a spectator: measure each UE at even intervals, and repeat the class that it had.

    It sees the window, and at most `share` of the later rows. A row is answered before it is
    measured. The interval, whether a UE's first report is measured, and what a UE gets until then
    are tuned on the rows.
    """
    by_ue, truth = rows.groupby(["cluster", "ue"]), rows["true_class"].to_numpy()
    age, later, ue = by_ue.cumcount().to_numpy(), rows["after_window"].to_numpy(), by_ue.ngroup()
    tried = []
    for at_first, fallback in product((True, False), ("commonest_class", "baseline_class")):
        for rate in share * np.array(
            [2, 1.5, 1.25, 1.1, 1, 0.98, 0.95, 0.9, 0.8, 0.6, 0.4, 0.2, 0]
        ):
            is_measured = np.floor((age + 1) * rate) > np.floor(age * rate)
            is_measured |= at_first & (age == 0)
            if is_measured[later].mean() <= share:
                known = rows["true_class"].where((is_measured | ~later) & (truth > 0))
                last = known.groupby(ue).ffill().groupby(ue).shift().fillna(rows[fallback])
                rule = {"every": 1 / rate if rate else None, "measures_first": at_first}
                tried.append((rule, last.to_numpy(int)))
                break
    return max(tried, key=lambda each: (each[1] == truth)[later].sum())

"""What follows from beam candidates, and the periodic rule that gNBs use today."""

from bisect import bisect_left
from collections.abc import Callable
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from semiblind.arrays import BoolArray, FloatArray, IntArray
from semiblind.models.beams.kpis import (
    CANDIDATE_COUNTS,
    COUNT_COLUMNS,
    MISSED,
    RANKING_DEPTH,
    table_losses_db,
)
from semiblind.models.compiled import compiled
from semiblind.models.ues import PING_PONG_REPORTS

LOST_DB = 10.0
SETTLING_SHARE = 1 / 2
"""Of the rows, the first of which are left out of the outcomes."""
IN_RANGE_REPORTS = 3
"""A beam is in range if any UE hears it within this many of its reports, before or after."""

NEVER = 10**9
_EVERY = (1, 2, 3, 4, 5, 6, 8, 10, 12, 14, 17, 20, 25, 30, 40, 60, 100, NEVER)
_COUNTS = (1, 2, 3, 4, 5, 6, 8, 12, 16)
_CHUNK_ROWS = 256


class Drive(NamedTuple):
    """A recording's rows, with beams and UEs as numbers."""

    ue: IntArray
    serving: IntArray
    """As recorded, or -1 where a UE keeps its own."""
    ends: IntArray
    """(rows + 1,): where each row's part of the next two starts and ends."""
    beams: IntArray
    rsrp_dbm: FloatArray

    @property
    def settled(self) -> slice:
        """The rows that count for the outcomes."""
        return slice(int(SETTLING_SHARE * len(self.ue)), None)


class Rule(NamedTuple):
    """A UE measures the strongest few that it last heard."""

    candidates: int
    every: int
    """It sweeps in every Nth request, starting with its first."""
    sweeps_when_lost: bool
    """And in the next request after one in which it heard none of them."""


class Played(NamedTuple):
    """What a contender's UEs did in each row."""

    swept: BoolArray
    offered: IntArray
    """The number of candidates."""
    beam_after: IntArray
    loss_db: FloatArray
    """The best beam's level minus that one's. NaN where nothing is heard."""


class Periodic(NamedTuple):
    """The periodic rule's loop."""

    played: Played
    serving: IntArray
    ranking: IntArray
    """(rows, RANKING_DEPTH), filled up with -1."""
    hit: BoolArray


def beams_in_range(drive: Drive) -> IntArray:
    """(rows,): what a sweep has to try. A long route has many beams, and few at any one place."""
    rows = np.repeat(np.arange(len(drive.ue)), np.diff(drive.ends))
    steps = pd.Series(range(len(drive.ue))).groupby(drive.ue).diff().dropna()
    reach = IN_RANGE_REPORTS * int(steps.median() if len(steps) else len(drive.ue))
    order = np.argsort(drive.beams, kind="stable")
    beams, rows = drive.beams[order], rows[order]
    # Each beam counts once where its stretches overlap.
    follows = np.append(False, beams[1:] == beams[:-1])[: len(rows)]
    starts = np.maximum(rows - reach, np.where(follows, np.roll(rows, 1) + reach + 1, 0))
    size = len(drive.ue) + reach + 2
    changes = np.bincount(starts, minlength=size) - np.bincount(rows + reach + 1, minlength=size)
    return np.cumsum(changes)[: len(drive.ue)]


def judge(
    drive: Drive, ranking: IntArray, serving: IntArray, floor_dbm: FloatArray | float = -np.inf
) -> pd.DataFrame:
    """Each row's loss in dB with K candidates, for the published K, and the best beam's `place`.

    The `serving` beam is no candidate, and every beam counts as at least `floor_dbm`.
    """
    # The last column serves -1, which stands for no beam.
    judged, width = [], max(drive.beams.max(), serving.max(), ranking.max()) + 2
    floors_dbm = np.broadcast_to(floor_dbm, len(ranking))[:, None]
    # A long route has too many beams for one table.
    for rows in np.array_split(np.arange(len(ranking)), len(ranking) // _CHUNK_ROWS + 1):
        ends, at = drive.ends[rows[0] : rows[-1] + 2], np.arange(len(rows))
        table, own = np.full((len(rows), width), -np.inf), slice(ends[0], ends[-1])
        table[at.repeat(np.diff(ends)), drive.beams[own]] = drive.rsrp_dbm[own]
        table[at, serving[rows]] = -np.inf
        losses = table_losses_db(ranking[rows] % width, np.fmax(table, floors_dbm[rows]))
        place = np.where(losses[:, -1] == 0, (losses > 0).sum(axis=1), MISSED)
        judged.append(np.column_stack([losses[:, COUNT_COLUMNS], place]))
    return pd.DataFrame(np.concatenate(judged), columns=[*CANDIDATE_COUNTS, "place"])


def cost_of(played: Played, in_range: IntArray) -> IntArray:
    """(rows,): the beams that were measured, beside the serving one."""
    return np.where(played.swept, np.maximum(in_range - 1, played.offered), played.offered)


def outcome_of(drive: Drive, played: Played, in_range: IntArray) -> dict[str, float]:
    """The serving beam counts among those that are measured."""
    counts, rows = drive.settled, pd.DataFrame({"ue": drive.ue, "beam": played.beam_after})
    by_ue = rows.groupby("ue")
    is_switch = by_ue["beam"].diff().fillna(0) != 0
    since = by_ue.cumcount()[is_switch].groupby(rows["ue"]).diff().reindex(rows.index)
    loss_db = pd.Series(played.loss_db[counts]).dropna()
    return {
        "beams_measured": float(cost_of(played, in_range)[counts].mean()) + 1,
        "sweeps_per_100": 100 * float(played.swept[counts].mean()),
        "loss_db": float(loss_db.mean()),
        "lost_per_100": 100 * float((loss_db > LOST_DB).mean()),
        "switches_per_100": 100 * float(is_switch[counts].mean()),
        "ping_pongs_per_100": 100 * float((since[counts] <= PING_PONG_REPORTS).mean()),
    }


def play(drive: Drive, rule: Rule, margin_db: float) -> Periodic:
    """`margin_db` is by how much another beam must be better for a UE that keeps its own."""
    order = np.argsort(drive.ue, kind="stable")
    *played, serving, ranking, hit = _play(order, *drive, *rule, margin_db)
    return Periodic(Played(*played), serving, ranking, hit)


def best_acting(
    drive: Drive, in_range: IntArray, beams: float, margin_db: float
) -> tuple[Rule, Periodic]:
    """Tuned on this very drive: the least loss with no more beams measured than given."""

    def is_allowed(each: Periodic) -> bool:
        return bool(cost_of(each.played, in_range)[drive.settled].mean() + 1 <= beams)

    sizes = [count for count in _COUNTS if count < beams or count == 1]
    tried = _most_sweeping(drive, sizes, margin_db, is_allowed)
    return min(tried, key=lambda each: np.nanmean(each[1].played.loss_db[drive.settled]))


def best_watching(
    drive: Drive, candidates: int, sweep_share: float, counts: BoolArray, margin_db: float
) -> tuple[Rule, Periodic]:
    """The same for the hit rate on the rows that count, with no more candidates and sweeps."""

    def is_allowed(each: Periodic) -> bool:
        return bool(each.played.swept[counts].mean() <= sweep_share)

    tried = _most_sweeping(drive, [candidates], margin_db, is_allowed)
    return max(tried, key=lambda each: each[1].hit[counts].sum())


def _most_sweeping(
    drive: Drive, sizes: list[int], margin_db: float, is_allowed: Callable[[Periodic], bool]
) -> list[tuple[Rule, Periodic]]:
    """For each kind of rule, the shortest period that is allowed; or else the cheapest of all."""
    rules = []
    for candidates, when_lost in product(sizes, (True, False)):
        periods = [Rule(candidates, every, when_lost) for every in _EVERY]
        at = bisect_left(periods, True, key=lambda rule: is_allowed(play(drive, rule, margin_db)))
        rules += periods[at : at + 1]
    return [
        (rule, play(drive, rule, margin_db)) for rule in rules or [Rule(sizes[0], NEVER, False)]
    ]


@compiled
def _play(
    order: IntArray,
    ue: IntArray,
    recorded: IntArray,
    ends: IntArray,
    beams: IntArray,
    rsrp_dbm: FloatArray,
    candidates: int,
    every: int,
    sweeps_when_lost: bool,
    margin_db: float,
) -> Any:
    """UE by UE, in the `order` given. Each row's beams are sorted, strongest first."""
    rows, none = len(ue), -np.inf
    swept, hit, loss_db = np.zeros(rows, np.bool_), np.zeros(rows, np.bool_), np.full(rows, np.nan)
    offered, serving, after = np.zeros(rows, np.int64), np.full(rows, -1), np.full(rows, -1)
    ranking = np.full((rows, RANKING_DEPTH), -1, np.int32)
    # The last place serves -1, which stands for no beam.
    level = np.full(max(beams.max(), recorded.max()) + 2, none)
    known, known_dbm = np.full(RANKING_DEPTH + 1, -1), np.full(RANKING_DEPTH + 1, none)
    age, on, is_lost = 0, -1, False
    for turn in range(rows):
        row = order[turn]
        if not turn or ue[row] != ue[order[turn - 1]]:
            age, on, is_lost, known[:], known_dbm[:] = 0, -1, False, -1, none
        heard, heard_dbm = beams[ends[row] : ends[row + 1]], rsrp_dbm[ends[row] : ends[row + 1]]
        level[heard] = heard_dbm
        searches = recorded[row] < 0 and level[on] == none and len(heard) > 0
        on = serving[row] = heard[0] if searches else on if recorded[row] < 0 else recorded[row]
        others = known[(known != on) & (known >= 0)][:RANKING_DEPTH]
        ranking[row, : len(others)], offer = others, others[:candidates]
        swept[row] = searches or age % every == 0 or (is_lost and sweeps_when_lost)
        offered[row], found = len(offer), offer[level[offer].argmax()] if len(offer) else -1
        rest = heard_dbm[:2][heard[:2] != on]
        hit[row] = len(rest) > 0 and level[found] == rest[0]
        is_lost = level[found] == none and not swept[row]
        if swept[row] and len(rest):
            count, found = min(len(heard), len(known)), heard[0]
            known[:], known_dbm[:] = -1, none
            known[:count], known_dbm[:count] = heard[:count], heard_dbm[:count]
        else:
            for at in range(len(known)):
                if known[at] == on or (offer == known[at]).any():
                    known_dbm[at] = level[known[at]]
            by_level = np.argsort(-known_dbm, kind="mergesort")
            known, known_dbm = known[by_level], known_dbm[by_level]
        on = after[row] = found if level[found] > level[on] + margin_db else on
        loss_db[row] = heard_dbm[0] - level[on] if len(heard) else np.nan
        level[heard], age = none, age + 1
    return swept, offered, after, loss_db, serving, ranking, hit

"""How good a ranking was, given a sweep: the thesis's hit rate and RSRP difference."""

from collections.abc import Mapping, Sequence
from itertools import repeat
from math import ceil

import numpy as np

from semiblind.arrays import FloatArray, IntArray
from semiblind.contracts.beams import BeamKpis
from semiblind.contracts.limits import MAX_CANDIDATES
from semiblind.models.compiled import compiled

CANDIDATE_COUNTS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32)
"""The values of K for which figures are published."""
RANKING_DEPTH = CANDIDATE_COUNTS[-1]
COUNT_COLUMNS = np.subtract(CANDIDATE_COUNTS, 1)
"""Picks those K from `table_losses_db`."""
NO_BEAM = -1
MISSED = MAX_CANDIDATES
"""The place of a best beam that the ranking does not hold."""
UNHEARD_MARGIN_DB = 3.0
"""A beam that was not heard counts as this much weaker than the weakest that was."""

_STEPS_PER_DB = 1e4
"""Losses are rounded, since in float32 1.0 dB between two levels can come out as 1.000008."""
_KEYS = [str(count) for count in CANDIDATE_COUNTS]


def place_of_best(ranking: Sequence[str], rsrp_dbm: Mapping[str, float]) -> int:
    """Where, from 0, the ranking first has a beam as strong as the best of those heard."""
    best = max(rsrp_dbm.values())
    levels = list(map(rsrp_dbm.get, ranking))
    return levels.index(best) if best in levels else MISSED


def table_losses_db(ranking: IntArray, rsrp_dbm: FloatArray) -> FloatArray:
    """(rows, depth): the best RSRP minus the best of the first 1, 2, ... candidates.

    `ranking` is (rows, depth) columns of the (rows, beams) levels, or NO_BEAM. A level that is NaN
    or -inf was not heard, and each row has one that was.
    """
    columns, levels = np.array(ranking, np.intp, order="C"), np.array(rsrp_dbm, float, order="C")
    return _loss_steps(columns, levels) / _STEPS_PER_DB


def sweep_losses_db(rankings: Sequence[Sequence[str]], rsrp_dbm: Mapping[str, float]) -> FloatArray:
    """(rankings, CANDIDATE_COUNTS): the losses of several rankings on the beams of one sweep."""
    column = dict(zip(rsrp_dbm, range(len(rsrp_dbm)), strict=True)).get
    found: list[int] = []
    for ranking in rankings:
        found += map(column, ranking[:RANKING_DEPTH], repeat(NO_BEAM))
        found += [NO_BEAM] * (RANKING_DEPTH - len(ranking))
    columns = np.fromiter(found, np.intp, len(found)).reshape(-1, RANKING_DEPTH)
    levels = np.fromiter(rsrp_dbm.values(), float, len(rsrp_dbm))
    return table_losses_db(columns, levels[None].repeat(len(columns), axis=0))[:, COUNT_COLUMNS]


@compiled
def _loss_steps(ranking: IntArray, levels: FloatArray) -> FloatArray:
    losses = np.empty(ranking.shape)
    for row in range(len(ranking)):
        best, weakest = -np.inf, np.inf
        for level in levels[row]:
            if level > -np.inf:
                best, weakest = max(best, level), min(weakest, level)
        found = weakest - UNHEARD_MARGIN_DB
        for place in range(ranking.shape[1]):
            column = ranking[row, place]
            if 0 <= column < levels.shape[1] and levels[row, column] > found:
                found = levels[row, column]
            losses[row, place] = np.rint((best - found) * _STEPS_PER_DB)
    return losses


def summarise(losses: FloatArray) -> BeamKpis:
    """The figures for (sweeps, CANDIDATE_COUNTS) losses. With no sweep, the objects are empty."""
    sweeps = len(losses)
    if not sweeps:
        return BeamKpis(sweeps=0, hit_rate={}, rsrp_loss_db={}, rsrp_loss_p95_db={}, within_1db={})

    def by_count(values: FloatArray) -> dict[str, float]:
        return dict(zip(_KEYS, values.tolist(), strict=True))

    return BeamKpis(
        sweeps=sweeps,
        hit_rate=by_count((losses == 0).sum(axis=0) / sweeps),
        rsrp_loss_db=by_count(losses.sum(axis=0) / sweeps),
        rsrp_loss_p95_db=by_count(np.sort(losses, axis=0)[ceil(0.95 * sweeps) - 1]),
        within_1db=by_count((losses <= 1).sum(axis=0) / sweeps),
    )


def candidates_needed(places: IntArray, hit_rate: float) -> int | None:
    """The smallest fixed K that reaches a hit rate; None if the rankings never do."""
    reached = np.bincount(places, minlength=MISSED)[:MISSED].cumsum() / len(places) >= hit_rate
    return int(reached.argmax()) + 1 if reached.any() else None


def is_between_sites(serving_beam: str, rsrp_dbm: Mapping[str, float]) -> bool:
    """Whether the best beam belongs to another site than the serving beam does."""
    best = max(rsrp_dbm, key=rsrp_dbm.__getitem__)
    return best.partition("/")[0] != serving_beam.partition("/")[0]

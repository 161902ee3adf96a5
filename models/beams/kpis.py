"""How good a ranking was, given a sweep: the thesis's hit rate and RSRP difference."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from math import ceil

import numpy as np

from semiblind.arrays import FloatArray, IntArray
from semiblind.contracts.beams import BeamKpis
from semiblind.contracts.limits import MAX_CANDIDATES

CANDIDATE_COUNTS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24, 32)
"""The values of K for which figures are published."""
RANKING_DEPTH = CANDIDATE_COUNTS[-1]
MISSED = MAX_CANDIDATES
"""The place of a best beam that the ranking does not hold."""
UNHEARD_MARGIN_DB = 3.0
"""A beam that was not heard counts as this much weaker than the weakest that was."""

_KEYS = [str(count) for count in CANDIDATE_COUNTS]


def place_of_best(ranking: Sequence[str], rsrp_dbm: Mapping[str, float]) -> int:
    """Where, from 0, the ranking first has a beam as strong as the best of those heard."""
    best = max(rsrp_dbm.values())
    return next((at for at, beam in enumerate(ranking) if rsrp_dbm.get(beam) == best), MISSED)


def losses_db(ranking: Sequence[str], rsrp_dbm: Mapping[str, float]) -> list[float]:
    """The best RSRP minus the best of the first K, for each K of CANDIDATE_COUNTS."""
    best, unheard = max(rsrp_dbm.values()), min(rsrp_dbm.values()) - UNHEARD_MARGIN_DB
    levels = [rsrp_dbm.get(beam, unheard) for beam in ranking[:RANKING_DEPTH]]
    found = list(accumulate(levels, max, initial=unheard))
    found += found[-1:] * (RANKING_DEPTH - len(levels))
    return [round(best - found[count], 6) for count in CANDIDATE_COUNTS]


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

"""The thesis's two beam-to-beam maps, reconstructed from their names and its abstract."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from semiblind.arrays import Arrays, FloatArray, IntArray
from semiblind.contracts.beams import Request
from semiblind.contracts.limits import MAX_CANDIDATES
from semiblind.models.beams.packing import check_layout, pack_beams, require, unpack_beams
from semiblind.models.beams.ranking import Ranked, strongest
from semiblind.models.beams.samples import Measurements
from semiblind.models.beams.targets import best_beam, fill_unheard, softmax

Baseline = Literal["overlap", "average_rsrp"]
BASELINES: tuple[Baseline, ...] = ("overlap", "average_rsrp")

MAP_ENTRIES = 160_000
"""Over all serving beams. It keeps a map within one Kafka record."""
DB_PER_E = 10 / np.log(10)
"""The softmax temperature that gives shares of linear power."""

_ROUNDING = np.float64(1e5)
_LAYOUT = {
    "beams": (np.uint8, 1),
    "row": (np.uint16, 1),
    "ranking": (np.uint16, 2),
    "scores": (np.float16, 2),
}


def fit_overlap(data: Measurements) -> Arrays:
    """Ranks by how often a beam was the best, given the serving beam."""
    row, members = _serving_rows(data)
    best = best_beam(np.fmax(data.rsrp_dbm, -np.inf))
    shares = np.array([best[samples].mean(axis=0) for samples in members])
    # Beams that never won here follow in the order of their wins anywhere.
    return _beam_map(data, row, shares + 1e-6 * shares[0], shares)


def fit_average_rsrp(data: Measurements) -> Arrays:
    """Ranks by a beam's mean RSRP over the times it was measured, given the serving beam."""
    row, members = _serving_rows(data)
    levels = fill_unheard(data.rsrp_dbm)
    for beam in np.flatnonzero(row):
        levels[members[row[beam]], beam] = np.nan
    measured = ~np.isnan(levels)
    sums = np.array([np.nansum(levels[samples], axis=0) for samples in members])
    counts = np.array([measured[samples].sum(axis=0, dtype=np.float32) for samples in members])
    means = np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)
    # With no measurement from this serving beam, the mean from all of them is the best guess.
    means = np.fmax(np.where(counts > 0, means, means[0]), -np.inf)
    return _beam_map(data, row, means, softmax(means, DB_PER_E))


def fit_baselines(data: Measurements) -> dict[Baseline, Arrays]:
    """Both maps, for `BeamMap`."""
    return {"overlap": fit_overlap(data), "average_rsrp": fit_average_rsrp(data)}


def check_beam_map(arrays: Arrays) -> None:
    """ValueError unless these arrays are a whole map."""
    check_layout(arrays, _LAYOUT)
    beams = len(unpack_beams(arrays["beams"]))
    row, ranking, scores = arrays["row"], arrays["ranking"], arrays["scores"]
    require(len(row) == beams and row.max() < len(ranking), "a serving beam has no ranking")
    require(ranking.max() < beams, "a ranking names an unknown beam")
    require(np.diff(np.sort(ranking)).all(), "a ranking names a beam twice")
    require(
        scores.shape == ranking.shape and ((scores >= 0) & (scores <= 1)).all(),
        "the scores do not match the rankings",
    )


class BeamMap:
    """Ranks by the serving beam alone. Row 0 serves beams that have not served before."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        self.beams = unpack_beams(arrays["beams"])
        self._names = np.array(self.beams, dtype=object)
        self._row: dict[str, int] = dict(zip(self.beams, arrays["row"].tolist(), strict=True))

    def rank(self, requests: Sequence[Request], depths: Sequence[int]) -> list[Ranked]:
        """For each request, up to its depth of beams."""
        rankings = []
        for request, depth in zip(requests, depths, strict=True):
            serving = request["serving_beam"]
            # One spare, in case the serving beam is among them.
            row = self._row.get(serving, 0), slice(depth + 1)
            beams = self._names.take(self.arrays["ranking"][row]).tolist()
            shares = (np.rint(self.arrays["scores"][row] * _ROUNDING) / _ROUNDING).tolist()
            drop = beams.index(serving) if serving in beams else depth
            del beams[drop : drop + 1], shares[drop : drop + 1]
            rankings.append((beams, shares))
        return rankings


def _serving_rows(data: Measurements) -> tuple[IntArray, list[list[int]]]:
    """Each beam's row in a map, and each row's samples. Row 0 has them all."""
    served: dict[str, list[int]] = {beam: [] for beam in data.beams}
    for sample, request in enumerate(data.requests):
        served.get(request["serving_beam"], []).append(sample)
    has_served = np.array([bool(samples) for samples in served.values()])
    members = [list(range(len(data))), *filter(None, served.values())]
    return has_served.cumsum() * has_served, members


def _beam_map(data: Measurements, row: IntArray, merit: FloatArray, scores: FloatArray) -> Arrays:
    ranking = strongest(merit, min(MAX_CANDIDATES + 1, MAP_ENTRIES // len(merit)))[0]
    return {
        "beams": pack_beams(data.beams),
        "row": row.astype(np.uint16),
        "ranking": ranking.astype(np.uint16),
        "scores": np.take_along_axis(scores, ranking, axis=1).astype(np.float16),
    }

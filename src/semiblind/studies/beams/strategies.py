"""Three ways to regress many RSRPs (the thesis's section 4.3.2), with equal forests."""

from typing import Any, Literal

import numpy as np
from sklearn.ensemble import ExtraTreesRegressor

from semiblind.arrays import FloatArray, IntArray
from semiblind.models.beams.features import feature_matrix, locate_site
from semiblind.models.beams.targets import best_beam, fill_unheard
from semiblind.studies.beams.scoring import rank_merits
from semiblind.studies.beams.subject import Split

Strategy = Literal["multi_target", "single_target", "virtualised"]

TREES = 10
LEAF_SAMPLES = 3
DESTINATIONS = 64
"""Two of the strategies cost one fit, or one copy of the rows, for each beam."""


def rank_with(strategy: Strategy, trees: int, seed: int, split: Split) -> IntArray:
    """Ranks the beams that were most often best in training, by their predicted RSRP."""
    training, test = split.training, split.test
    wins = best_beam(training.rsrp_dbm).sum(axis=0)
    beams = np.sort(np.argsort(-wins, kind="stable")[: min(DESTINATIONS, np.count_nonzero(wins))])
    numbers = {beam: number for number, beam in enumerate(training.beams)}
    origin_m = locate_site(training.requests)
    known, asked = (feature_matrix(data.requests, numbers, origin_m) for data in (training, test))
    is_given = ~np.isnan(known).all(axis=0)
    estimator = ExtraTreesRegressor(trees, min_samples_leaf=LEAF_SAMPLES, random_state=seed % 2**32)
    rsrp = fill_unheard(training.with_serving_rsrp())[:, beams]
    predicted = _regress(strategy, estimator, known[:, is_given], rsrp, asked[:, is_given])
    merit = np.full(test.rsrp_dbm.shape, -np.inf)
    merit[:, beams] = predicted.reshape(len(test), len(beams))
    return rank_merits(merit, test)


def _regress(
    strategy: Strategy, estimator: Any, known: FloatArray, rsrp: FloatArray, asked: FloatArray
) -> Any:
    if strategy == "multi_target":
        return estimator.fit(known, rsrp if rsrp.shape[1] > 1 else rsrp[:, 0]).predict(asked)
    if strategy == "single_target":
        return np.column_stack([estimator.fit(known, levels).predict(asked) for levels in rsrp.T])
    beams = np.arange(rsrp.shape[1], dtype=np.float32)

    def once_for_each_beam(features: FloatArray) -> FloatArray:
        return np.column_stack([features.repeat(len(beams), axis=0), np.tile(beams, len(features))])

    return estimator.fit(once_for_each_beam(known), rsrp.ravel()).predict(once_for_each_beam(asked))

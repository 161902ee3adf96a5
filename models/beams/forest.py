"""The forest as a contender: from requests to ranked beams."""

from collections.abc import Sequence

import numpy as np

from semiblind.arrays import Arrays, FloatArray
from semiblind.contracts.beams import Request
from semiblind.models.beams.features import FEATURES, feature_matrix, locate_site
from semiblind.models.beams.packing import check_layout, pack_beams, require, unpack_beams
from semiblind.models.beams.ranking import Ranked, name_beams
from semiblind.models.beams.samples import Measurements
from semiblind.models.beams.settings import BeamSettings
from semiblind.models.beams.targets import make_targets
from semiblind.models.beams.trees import (
    Predictor,
    Tree,
    check_trees,
    flatten,
    full_trees,
    grow,
    prune,
)

LEAF_BEAMS = 8
"""Beams that a leaf keeps after pruning."""
RELATIVE_SHARE = 1 / 3
"""Of a `soft` forest's trees. They name beams by their offset from the serving beam, so a step to
the next beam is learned once for all serving beams."""
CHUNK_REQUESTS = 128
"""Requests predicted at once: few enough to stay in the processor's cache."""

_SERVING = FEATURES.index("serving_beam")
_PRIOR_BITS = 2**16 - 1
_NO_VOTES = 1e-30
_LAYOUT = {
    "beams": (np.uint8, 1),
    "origin_m": (np.float64, 1),
    "prior": (np.uint16, 1),
    "relative_trees": (np.int32, 0),
    "roots": (np.int32, 1),
    "left": (np.int32, 1),
    "column": (np.uint8, 1),
    "threshold": (np.float32, 1),
    "leaf_beams": (np.uint16, 2),
    "leaf_values": (np.float16, 2),
}


def fit_forest(
    data: Measurements,
    settings: BeamSettings,
    weights: FloatArray | None = None,
    leaf_beams: int = LEAF_BEAMS,
) -> Arrays:
    """A forest for `Forest`. With `leaf_beams` at the number of beams, nothing is pruned."""
    origin_m = locate_site(data.requests)
    numbers = {beam: number for number, beam in enumerate(data.beams)}
    features = feature_matrix(data.requests, numbers, origin_m)
    targets = make_targets(data, features, settings.target, settings.seed)
    relative = int(settings.trees * RELATIVE_SHARE) if settings.target == "soft" else 0
    trees = _pruned_trees(
        features, targets, settings, settings.trees - relative, weights, leaf_beams
    )
    if relative:
        columns = (np.arange(len(numbers)) + data.serving_columns()[:, None]) % len(numbers)
        offsets = np.take_along_axis(targets, columns, axis=1)
        trees += _pruned_trees(features, offsets, settings, relative, weights, leaf_beams)
    arrays = flatten(trees)
    places = targets.mean(axis=0).argsort(kind="stable").argsort()
    return arrays | {
        "leaf_values": arrays["leaf_values"].astype(np.float16),
        "beams": pack_beams(data.beams),
        "origin_m": origin_m,
        "relative_trees": np.array(relative, np.int32),
        "prior": places.astype(np.uint16),
    }


def _pruned_trees(
    features: FloatArray,
    targets: FloatArray,
    settings: BeamSettings,
    trees: int,
    weights: FloatArray | None,
    leaf_beams: int,
) -> list[Tree]:
    estimator = grow(
        features,
        targets,
        kind=settings.forest,
        trees=trees,
        max_leaves=settings.max_leaves,
        seed=settings.seed + trees,
        weights=weights,
    )
    whole = full_trees(estimator, features, targets, weights)
    return [prune(tree, leaf_beams, levels=settings.target == "rsrp") for tree in whole]


def check_forest(arrays: Arrays) -> None:
    """ValueError unless these arrays are a whole forest."""
    check_layout(arrays, _LAYOUT)
    beams, origin_m, prior = unpack_beams(arrays["beams"]), arrays["origin_m"], arrays["prior"]
    require(origin_m.shape == (2,) and (abs(origin_m) < 1e10).all(), "the origin is no position")
    require(np.array_equal(np.sort(prior), range(len(beams))), "the prior does not match the beams")
    require(0 <= arrays["relative_trees"] < len(arrays["roots"]), "trees are missing")
    check_trees(arrays, len(FEATURES), len(beams))


class Forest:
    """Ranks beams by their share of the trees' votes, and then by how good they are anywhere."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        beams = unpack_beams(arrays["beams"])
        self._numbers = {beam: number for number, beam in enumerate(beams)}
        self._predictor = Predictor(arrays, len(beams), int(arrays["relative_trees"]))
        self._prior = arrays["prior"].astype(np.int64)
        self._names_by_prior = np.array(beams, dtype=object)[self._prior.argsort()]

    def rank(self, requests: Sequence[Request], depths: Sequence[int]) -> list[Ranked]:
        """For each request, up to its depth of beams."""
        rankings: list[Ranked] = []
        for start in range(0, len(requests), CHUNK_REQUESTS):
            chunk = slice(start, start + CHUNK_REQUESTS)
            rankings += self._rank(requests[chunk], depths[chunk])
        return rankings

    def votes(self, features: FloatArray) -> FloatArray:
        """(requests, beams): the mean over the trees, for rows of `feature_matrix`."""
        return self._predictor.predict(features, np.fmax(features[:, _SERVING], -1).astype(np.intp))

    def _rank(self, requests: Sequence[Request], depths: Sequence[int]) -> list[Ranked]:
        features = feature_matrix(requests, self._numbers, self.arrays["origin_m"])
        votes = self.votes(features)
        serving = features[:, _SERVING]
        is_known = serving >= 0
        own = is_known.nonzero()[0], serving[is_known].astype(np.intp)
        votes[own] = 0
        total = np.maximum(votes.sum(axis=1, keepdims=True), _NO_VOTES)
        # Votes are not negative, so their bits sort as integers. The lowest bits make way for the
        # prior, which breaks ties and names the beam; a plain sort is far quicker than argsort.
        keys = votes.view(np.int64)
        keys &= ~_PRIOR_BITS
        keys |= self._prior
        keys[own] = -1
        beams, deepest = keys.shape[1], max(depths)
        if deepest >= beams:
            depths = np.minimum(depths, beams - is_known).tolist()
        elif beams > 8 * deepest + 256:
            keys.partition(beams - deepest)
            keys = keys[:, -deepest:]
        keys.sort()
        top = np.maximum(keys[:, : -deepest - 1 : -1], 0)
        return name_beams(
            self._names_by_prior, top & _PRIOR_BITS, top.view(np.float64) / total, depths
        )

"""The forest as a contender: from requests to ranked beams."""

from collections.abc import Sequence

import numpy as np

from semiblind.messages.beams import Request
from semiblind.models.arrays import Arrays, FloatArray
from semiblind.models.beams.features import FEATURES, feature_matrix, locate_site
from semiblind.models.beams.ranking import Ranked, name_beams, strongest
from semiblind.models.beams.samples import Measurements
from semiblind.models.beams.settings import MAX_FOREST_LEAVES, BeamSettings
from semiblind.models.beams.storage import check_layout, pack_beams, require, unpack_beams
from semiblind.models.beams.targets import make_targets
from semiblind.models.beams.trees import Predictor, check_trees, flatten, full_trees, grow, prune

LEAF_BEAMS = 8
"""Beams that a leaf keeps after pruning."""
CHUNK_REQUESTS = 128
"""Requests predicted at once: few enough to stay in the processor's cache."""
TIE_BREAK = 1e-6

_LAYOUT = {
    "beams": (np.uint8, 1),
    "origin_m": (np.float64, 1),
    "prior": (np.float32, 1),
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
    estimator = grow(
        features,
        targets,
        kind=settings.forest,
        trees=settings.trees,
        max_leaves=min(settings.max_leaves, MAX_FOREST_LEAVES // settings.trees),
        seed=settings.seed,
        weights=weights,
    )
    trees = full_trees(estimator, features, targets, weights)
    arrays = flatten(prune(tree, leaf_beams, levels=settings.target == "rsrp") for tree in trees)
    places = targets.mean(axis=0).argsort(kind="stable").argsort()
    return arrays | {
        "leaf_values": arrays["leaf_values"].astype(np.float16),
        "beams": pack_beams(data.beams),
        "origin_m": origin_m,
        "prior": ((places + 1) / len(places)).astype(np.float32),
    }


def check_forest(arrays: Arrays) -> None:
    """ValueError unless these arrays are a whole forest."""
    check_layout(arrays, _LAYOUT)
    beams, origin_m, prior = unpack_beams(arrays["beams"]), arrays["origin_m"], arrays["prior"]
    require(origin_m.shape == (2,) and (abs(origin_m) < 1e10).all(), "the origin is no position")
    require(
        len(prior) == len(beams) and ((prior > 0) & (prior <= 1)).all(),
        "the prior does not match the beams",
    )
    check_trees(arrays, len(FEATURES), len(beams))


class Forest:
    """Ranks beams by their share of the trees' votes."""

    def __init__(self, arrays: Arrays) -> None:
        self.arrays = arrays
        beams = unpack_beams(arrays["beams"])
        self._names = np.array(beams, dtype=object)
        self._numbers = {beam: number for number, beam in enumerate(beams)}
        self._predictor = Predictor(arrays, len(beams))
        # Beams with no vote follow in the order of how good they are anywhere.
        self._tie_break = TIE_BREAK * arrays["prior"].astype(np.float64) / len(beams)

    def rank(self, requests: Sequence[Request], depth: int) -> list[Ranked]:
        """Up to `depth` beams for each request."""
        rankings: list[Ranked] = []
        for start in range(0, len(requests), CHUNK_REQUESTS):
            chunk = requests[start : start + CHUNK_REQUESTS]
            features = feature_matrix(chunk, self._numbers, self.arrays["origin_m"])
            votes = self._predictor.predict(features) + self._tie_break
            columns, top = strongest(votes, depth + 1)
            shares = top / votes.sum(axis=1, keepdims=True)
            rankings += name_beams(chunk, self._names, columns, shares, depth)
        return rankings

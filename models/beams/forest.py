"""The forest as a contender: from requests to ranked beams."""

import numpy as np

from semiblind.arrays import Arrays, FloatArray, IntArray
from semiblind.contracts.limits import MAX_SECONDS
from semiblind.models.beams.features import (
    FEATURES,
    FIRST_LEVEL,
    NO_LEVEL_BEAMS,
    SERVING,
    feature_matrix,
    locate_site,
)
from semiblind.models.beams.packing import check_layout, pack_beams, require, unpack_beams
from semiblind.models.beams.ranking import Model
from semiblind.models.beams.samples import Measurements
from semiblind.models.beams.settings import BeamSettings
from semiblind.models.beams.targets import make_targets
from semiblind.models.beams.trees import (
    THOROUGH,
    Effort,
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

_LAYOUT = {
    "beams": (np.uint8, 1),
    "origin_m": (np.float64, 1),
    "made_at": (np.float64, 0),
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
    leaf_beams: int = LEAF_BEAMS,
    effort: Effort = THOROUGH,
    level_beams: IntArray = NO_LEVEL_BEAMS,
) -> Arrays:
    """A forest for `Forest`. With `leaf_beams` at the number of beams, nothing is pruned.

    The last levels of `level_beams` are features too, for some of the trees: where those levels are
    old, they only crowd out the position. Its "made_at" is 0, for unknown, until a learner sets it
    to Unix seconds.
    """
    origin_m = locate_site(data.requests)
    numbers = {beam: number for number, beam in enumerate(data.beams)}
    features = feature_matrix(data.requests, numbers, origin_m, level_beams)
    without_levels = features[:, : len(FEATURES)]
    targets = make_targets(data, without_levels, settings.target, settings.seed, effort)
    relative = int(settings.trees * RELATIVE_SHARE) if settings.target == "soft" else 0
    plain = (settings.trees - relative) // 2 if len(level_beams) else 0

    def pruned_trees(features: FloatArray, targets: FloatArray, count: int) -> list[Tree]:
        grown = grow(
            features,
            targets,
            kind=settings.forest,
            trees=count,
            max_leaves=settings.max_leaves,
            seed=settings.seed + count + features.shape[1] - len(FEATURES),
            effort=effort,
        )
        whole = full_trees(grown, features, targets)
        return [prune(tree, leaf_beams, levels=settings.target == "rsrp") for tree in whole]

    trees = pruned_trees(features, targets, settings.trees - relative - plain)
    if plain:
        trees += pruned_trees(without_levels, targets, plain)
    if relative:
        columns = (np.arange(len(numbers)) + data.serving_columns()[:, None]) % len(numbers)
        offsets = np.take_along_axis(targets, columns, axis=1)
        trees += pruned_trees(features[:, :FIRST_LEVEL], offsets, relative)
    arrays = flatten(trees) | ({"level_beams": level_beams} if len(level_beams) else {})
    places = targets.mean(axis=0).argsort(kind="stable").argsort()
    return arrays | {
        "made_at": np.array(0.0),
        "beams": pack_beams(data.beams),
        "origin_m": origin_m,
        "relative_trees": np.array(relative, np.int32),
        "prior": places.astype(np.uint16),
    }


def check_forest(arrays: Arrays) -> None:
    """ValueError unless these arrays are a whole forest."""
    has_levels = "level_beams" in arrays
    check_layout(arrays, _LAYOUT | ({"level_beams": (np.uint16, 1)} if has_levels else {}))
    beams, origin_m, prior = unpack_beams(arrays["beams"]), arrays["origin_m"], arrays["prior"]
    require(origin_m.shape == (2,) and (abs(origin_m) < 1e10).all(), "the origin is no position")
    require(0 <= arrays["made_at"] <= MAX_SECONDS, "its date is no time")
    require(np.array_equal(np.sort(prior), range(len(beams))), "the prior does not match the beams")
    require(0 <= arrays["relative_trees"] < len(arrays["roots"]), "trees are missing")
    features = FIRST_LEVEL + len(arrays["level_beams"]) if has_levels else len(FEATURES)
    require(features <= 128, "it has too many features")
    check_trees(arrays, features, len(beams))


def one_leaf_forest(beams: list[str]) -> Arrays:
    """The smallest there is, which needs no scikit-learn."""
    arrays = {name: np.zeros([1] * axes, kind) for name, (kind, axes) in _LAYOUT.items()}
    prior = np.arange(len(beams), dtype=np.uint16)
    return arrays | {"beams": pack_beams(beams), "origin_m": np.zeros(2), "prior": prior}


class Forest(Model):
    """Ranks beams by their share of the trees' votes."""

    def __init__(self, arrays: Arrays) -> None:
        super().__init__(arrays, unpack_beams(arrays["beams"]))
        self._predictor = Predictor(arrays, len(self.beams), int(arrays["relative_trees"]))

    def votes(self, features: FloatArray) -> FloatArray:
        """(requests, beams): the mean over the trees, for rows of `feature_matrix`."""
        return self._predictor.predict(features, anchor=SERVING)

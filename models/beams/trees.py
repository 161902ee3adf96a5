"""Trees grown by scikit-learn, kept as flat arrays, and walked all together in NumPy."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from semiblind.arrays import Arrays, FloatArray, IntArray
from semiblind.models.beams.packing import require
from semiblind.models.beams.ranking import strongest
from semiblind.models.beams.settings import ForestKind

MAX_DEPTH = 18
"""Every level costs each answer a few microseconds."""
EXACT_OUTPUTS = 64
PROJECTED_OUTPUTS = 32
"""Targets wider than EXACT_OUTPUTS are projected to this many columns while splits are chosen."""

_ENDS = np.array([-np.inf, np.inf], np.float32)
_HALF = np.array(32)


class Tree(NamedTuple):
    """A scikit-learn tree and what its leaves say."""

    structure: Any
    beams: IntArray
    """(leaves, width), in the order of the structure's nodes."""
    values: FloatArray
    """(leaves, width)."""


def grow(
    features: FloatArray,
    targets: FloatArray,
    *,
    kind: ForestKind,
    trees: int,
    max_leaves: int,
    seed: int,
    weights: FloatArray | None = None,
) -> Any:
    """A fitted scikit-learn regressor. On one-hot targets its criterion equals Gini impurity."""
    from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

    estimator = (ExtraTreesRegressor if kind == "extra_trees" else RandomForestRegressor)(
        n_estimators=trees,
        max_leaf_nodes=max_leaves,
        max_depth=MAX_DEPTH,
        random_state=seed % 2**32,
    )
    if targets.shape[1] > EXACT_OUTPUTS:
        # Time and memory grow with the outputs, and a random projection keeps their distances.
        rng = np.random.default_rng(seed)
        targets = targets @ rng.standard_normal((targets.shape[1], PROJECTED_OUTPUTS), np.float32)
    # scikit-learn would search a feature that no sample has at every split.
    features = np.where(np.isnan(features).all(axis=0), 0, features)
    return estimator.fit(features, targets if targets.shape[1] > 1 else targets[:, 0], weights)


def full_trees(
    estimator: Any, features: FloatArray, targets: FloatArray, weights: FloatArray | None = None
) -> Iterator[Tree]:
    """The trees that `grow` made from these samples, with every beam in every leaf."""
    from scipy.sparse import csr_array

    rows = np.arange(len(features))
    weights = np.ones(len(rows), np.float32) if weights is None else weights
    for member in estimator.estimators_:
        structure = member.tree_
        leaves = np.flatnonzero(structure.children_left < 0)
        if estimator.n_outputs_ == targets.shape[1]:
            values = structure.value[leaves, :, 0]
        else:
            leaf = np.searchsorted(leaves, structure.apply(features))
            share = weights / np.bincount(leaf, weights)[leaf]
            shape = (len(leaves), len(rows))
            values = csr_array((share.astype(np.float32), (leaf, rows)), shape=shape) @ targets
        yield Tree(structure, np.broadcast_to(np.arange(targets.shape[1]), values.shape), values)


def prune(tree: Tree, keep: int, *, levels: bool = False) -> Tree:
    """Keep each leaf's `keep` highest beams; the others count as zero.

    Zero is no neutral value for `levels` in dB, so those become heights above the first one cut.
    """
    columns, values = strongest(tree.values, keep + 1)
    if levels:
        values = values - values[:, -1:]
    beams = np.take_along_axis(tree.beams, columns[:, :keep], axis=1)
    return Tree(tree.structure, beams, values[:, :keep])


def flatten(trees: Iterable[Tree]) -> Arrays:
    """All trees in one numbering, where a right child follows its left sibling.

    `left` is 0 at a leaf. `column` is twice the feature, plus one if missing values go right.
    """
    parts = []
    root = 0
    for structure, beams, values in trees:
        is_split = structure.children_left >= 0
        children = np.column_stack([structure.children_left, structure.children_right])[is_split]
        order = np.append(0, children)
        left = np.where(is_split, root + 2 * is_split.cumsum() - 1, 0)
        column = np.where(is_split, 2 * structure.feature + 1 - structure.missing_go_to_left, 0)
        threshold = np.where(is_split, _round_down(structure.threshold), 0)
        leaf = ((~is_split).cumsum() - 1)[order[~is_split[order]]]
        parts.append(
            {
                "roots": np.array([root], np.int32),
                "left": left[order].astype(np.int32),
                "column": column[order].astype(np.uint8),
                "threshold": threshold[order].astype(np.float32),
                "leaf_beams": beams[leaf].astype(np.uint16),
                "leaf_values": values[leaf].astype(np.float32),
            }
        )
        root += len(order)
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def check_trees(arrays: Arrays, features: int, beams: int) -> None:
    """ValueError unless every walk through these arrays ends at a leaf that names real beams."""
    roots, left, values = arrays["roots"], arrays["left"].astype(np.intp), arrays["leaf_values"]
    nodes, splits = np.arange(len(left)), np.flatnonzero(left)
    require(left.shape == arrays["column"].shape == arrays["threshold"].shape, "nodes are missing")
    require(
        values.shape == arrays["leaf_beams"].shape and len(values) == len(left) - len(splits),
        "the leaves do not match the nodes",
    )
    reached = np.sort(np.concatenate([roots, left[splits], left[splits] + 1]))
    require(np.array_equal(reached, nodes) and (left[splits] > splits).all(), "these are not trees")
    require(_depth(roots, left) <= MAX_DEPTH, f"a tree is deeper than {MAX_DEPTH}")
    require(arrays["column"].max() < 2 * features, "a split uses an unknown feature")
    require(np.isfinite(arrays["threshold"]).all(), "a threshold is not a number")
    require(arrays["leaf_beams"].max() < beams, "a leaf names an unknown beam")
    require(np.isfinite(values).all() and values.min() >= 0, "a leaf's value is not a share")


class Predictor:
    """Predicts like scikit-learn, at six NumPy steps a level for all trees and samples."""

    def __init__(self, arrays: Arrays, beams: int, relative_trees: int = 0) -> None:
        """The leaves of the last `relative_trees` name beams by an offset, which wraps around."""
        self._beams = beams
        self._relative = relative_trees * arrays["leaf_beams"].shape[1]
        self._wrapped = np.tile(np.arange(beams), 2)
        self._roots = arrays["roots"].astype(np.intp)[:, None]
        self._depth = _depth(arrays["roots"], arrays["left"])
        is_leaf = arrays["left"] == 0
        # A leaf leads to itself, so walks that end early need no bookkeeping.
        left = np.where(is_leaf, np.arange(len(is_leaf), dtype=np.int64), arrays["left"])
        threshold = _ordered(np.where(is_leaf, np.inf, arrays["threshold"]))
        # Adding a value above the threshold carries into the upper half, which names the child.
        self._step = ((left + 1) << 32) - 1 - threshold
        self._column = arrays["column"].astype(np.intp)
        self._leaf = (is_leaf.cumsum() - 1).astype(np.int32)
        self._leaf_beams = arrays["leaf_beams"]
        self._leaf_values = arrays["leaf_values"].astype(np.float32)

    def predict(self, features: FloatArray, anchors: IntArray | None = None) -> FloatArray:
        """(samples, beams): the mean over the trees, for float32 (samples, features).

        Offsets count from each sample's beam in `anchors`. At -1, those trees do not vote.
        """
        samples, width = features.shape
        # Each feature twice: with missing values below every threshold, and above.
        values = _ordered(np.where(np.isnan(features)[..., None], _ENDS, features[..., None]))
        rows = np.arange(samples)
        node = self._roots.repeat(samples, axis=1)
        # NumPy adds arrays of one shape faster than it broadcasts.
        start = (rows * (2 * width))[None].repeat(len(node), axis=0)
        column_of, step_of, value_at = self._column.take, self._step.take, values.take
        for _ in range(self._depth):
            at = column_of(node)
            at += start
            node = step_of(node)
            node += value_at(at)
            node >>= _HALF
        leaf = self._leaf.take(node.T)
        cells = self._leaf_beams.take(leaf, axis=0).reshape(samples, -1).astype(np.intp)
        votes = self._leaf_values.take(leaf, axis=0).reshape(samples, -1)
        if self._relative and anchors is not None:
            offsets = cells[:, -self._relative :] + anchors[:, None]
            cells[:, -self._relative :] = self._wrapped.take(offsets)
            votes[anchors < 0, -self._relative :] = 0
        cells += (rows * self._beams)[:, None]
        sums = np.bincount(cells.ravel(), votes.ravel(), samples * self._beams)
        return np.multiply(sums, 1 / len(node), dtype=np.float64).reshape(samples, self._beams)


def _ordered(values: FloatArray) -> IntArray:
    """Integers that compare as these float32 values do, with both zeros equal."""
    bits = values.view(np.int32).astype(np.int64)
    return np.where(bits < 0, -(2**31) - bits, bits)


def _depth(roots: IntArray, left: IntArray) -> int:
    """Levels below the roots, counted no further than one past the limit."""
    depth, level = 0, left[roots]
    while depth <= MAX_DEPTH and len(level := level[level > 0]):
        depth, level = depth + 1, left.take(np.concatenate([level, level + 1]))
    return depth


def _round_down(thresholds: FloatArray) -> FloatArray:
    """The finite float32 thresholds that split float32 values as these float64 ones do."""
    capped = np.minimum(thresholds, np.finfo(np.float32).max)
    nearest = capped.astype(np.float32)
    return np.nextafter(nearest, -np.inf, out=nearest, where=nearest > capped)

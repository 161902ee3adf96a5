"""Trees grown by scikit-learn, kept as flat arrays, and walked by a compiled loop."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from semiblind.arrays import Arrays, FloatArray, IntArray
from semiblind.models.beams.packing import require
from semiblind.models.beams.ranking import strongest
from semiblind.models.beams.settings import ForestKind
from semiblind.models.compiled import compiled

MAX_DEPTH = 18

_HALVES = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(np.float32)
"""By their bits, as Numba has no float16."""


class Effort(NamedTuple):
    """How closely splits are searched. Leaves always hold the true means of their samples."""

    exact_outputs: int
    projected_outputs: int
    """Targets wider than `exact_outputs` are projected to this many columns."""
    feature_share: float
    """Tried at each split."""
    rows: int | None
    """The most that are drawn for each tree. None takes them all."""
    precision: type[np.floating[Any]] = np.float32
    """Of the projection's sums. BLAS orders them by its threads, and a last bit can change a whole
    tree. Double precision hides that, so the library gets the same forest as the command line."""


THOROUGH = Effort(exact_outputs=64, projected_outputs=32, feature_share=1.0, rows=None)
QUICK = Effort(
    exact_outputs=12, projected_outputs=12, feature_share=0.4, rows=2000, precision=np.float64
)
"""For a site's refits, whose votes are only part of the evidence."""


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
    effort: Effort = THOROUGH,
) -> Any:
    """A fitted scikit-learn regressor. On one-hot targets its criterion equals Gini impurity."""
    from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

    estimator = (ExtraTreesRegressor if kind == "extra_trees" else RandomForestRegressor)(
        n_estimators=trees,
        max_leaf_nodes=max_leaves,
        max_depth=MAX_DEPTH,
        max_features=effort.feature_share,
        random_state=seed % 2**32,
    )
    if effort.rows is not None and len(features) > effort.rows:
        estimator.set_params(bootstrap=True, max_samples=effort.rows)
    if targets.shape[1] > effort.exact_outputs:
        # Time and memory grow with the outputs, and a random projection keeps their distances.
        rng = np.random.default_rng(seed)
        shape = targets.shape[1], effort.projected_outputs
        directions = rng.standard_normal(shape, np.float32).astype(effort.precision)
        targets = (targets @ directions).astype(np.float32)
    # scikit-learn would search a feature that no sample has at every split.
    features = np.where(np.isnan(features).all(axis=0), 0, features)
    return estimator.fit(features, targets if targets.shape[1] > 1 else targets[:, 0])


def full_trees(estimator: Any, features: FloatArray, targets: FloatArray) -> Iterator[Tree]:
    """The trees that `grow` made from these samples, with every beam in every leaf."""
    from scipy.sparse import csr_array

    rows = np.arange(len(features))
    for member in estimator.estimators_:
        structure = member.tree_
        leaves = np.flatnonzero(structure.children_left < 0)
        if estimator.n_outputs_ == targets.shape[1]:
            values = structure.value[leaves, :, 0]
        else:
            leaf = np.searchsorted(leaves, structure.apply(features))
            share = 1 / np.bincount(leaf)[leaf]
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
                "leaf_values": values[leaf].astype(np.float16),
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
    """Predicts like scikit-learn, to the 11 bits of a leaf's values."""

    def __init__(self, arrays: Arrays, beams: int, relative_trees: int = 0) -> None:
        """The leaves of the last `relative_trees` name beams by an offset, which wraps around."""
        names = "roots", "left", "column", "threshold", "leaf_beams", "leaf_values"
        *trees, values = (np.require(arrays[name], requirements=["C", "W"]) for name in names)
        leaf_number = (np.cumsum(arrays["left"] == 0) - 1).astype(np.uint32)
        leaves = values.view(np.uint16), leaf_number, _HALVES
        self._trees: tuple[Any, ...] = *trees, *leaves, beams, relative_trees

    def predict(self, features: FloatArray, anchor: int = 0) -> FloatArray:
        """(samples, beams): the mean over the trees, for float32 (samples, features).

        Offsets count from the beam in column `anchor`. Where that is NaN, those trees do not vote.
        """
        return _walk(features, anchor, *self._trees)


@compiled
def _walk(
    features: FloatArray,
    anchor: int,
    roots: IntArray,
    left: IntArray,
    column: IntArray,
    threshold: FloatArray,
    leaf_beams: IntArray,
    leaf_values: IntArray,
    leaf_number: IntArray,
    halves: FloatArray,
    beams: int,
    relative_trees: int,
) -> FloatArray:
    votes, trees = np.zeros((len(features), beams)), len(roots)
    # Tree by tree, so that each stays in the processor's cache for the whole batch.
    for tree in range(trees):
        for row in range(len(features)):
            offset = features[row, anchor] if tree >= trees - relative_trees else 0
            if not 0 <= offset < beams:
                continue
            node = roots[tree]
            while left[node]:
                value = features[row, column[node] // 2]
                node = left[node] + (
                    column[node] % 2 if np.isnan(value) else value > threshold[node]
                )
            leaf = leaf_number[node]
            for place in range(leaf_beams.shape[1]):
                beam = leaf_beams[leaf, place] + int(offset)
                share = halves[leaf_values[leaf, place]] / trees
                votes[row, beam - beams if beam >= beams else beam] += share
    return votes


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

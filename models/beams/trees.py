"""Trees grown by scikit-learn, kept as flat arrays, and walked by a compiled loop."""

import sys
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

    outputs: int
    """Wider targets are projected to this many columns."""
    feature_share: float
    """Tried at each split."""
    rows: int
    """The most that are drawn for each tree."""


THOROUGH = Effort(outputs=16, feature_share=1.0, rows=sys.maxsize)
QUICK = Effort(outputs=12, feature_share=0.4, rows=2000)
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
) -> list[Any]:
    """Fitted scikit-learn trees. On one-hot targets their criterion equals Gini impurity.

    scikit-learn's forests spend much of a small fit on cloning and checking each tree.
    """
    from sklearn import config_context
    from sklearn.tree import DecisionTreeRegressor, ExtraTreeRegressor

    if targets.shape[1] > effort.outputs:
        # Time and memory grow with the outputs, and a random projection keeps their distances.
        shape = targets.shape[1], effort.outputs
        directions = np.random.default_rng(seed).standard_normal(shape, np.float32)
        # BLAS orders its sums by its threads, and a last bit can change a whole tree. Double
        # precision hides that, so the library gets the same forest as the command line.
        targets = (targets @ directions.astype(np.float64)).astype(np.float32)
    # scikit-learn would search a feature that no sample has at every split.
    features = np.where(np.isnan(features).all(axis=0), 0, features)
    rng, drawn = np.random.RandomState(seed % 2**32), min(effort.rows, len(features))

    def grow_one() -> Any:
        tree = (ExtraTreeRegressor if kind == "extra_trees" else DecisionTreeRegressor)(
            max_leaf_nodes=max_leaves,
            max_depth=MAX_DEPTH,
            max_features=effort.feature_share,
            random_state=rng,
        )
        if kind == "extra_trees" and drawn == len(features):
            return tree.fit(features, targets)
        rows, times = np.unique(rng.randint(len(features), size=drawn), return_counts=True)
        return tree.fit(features[rows], targets[rows], times)

    with config_context(skip_parameter_validation=True):
        return [grow_one() for _ in range(trees)]


def full_trees(grown: Iterable[Any], features: FloatArray, targets: FloatArray) -> Iterator[Tree]:
    """The trees that `grow` made from these samples, with every beam in every leaf."""
    for member in grown:
        structure = member.tree_
        leaves = np.flatnonzero(structure.children_left < 0)
        if member.n_outputs_ == targets.shape[1]:
            values = structure.value[leaves, :, 0]
        else:
            values = _means(np.searchsorted(leaves, structure.apply(features)), targets)
        yield Tree(structure, np.broadcast_to(np.arange(targets.shape[1]), values.shape), values)


@compiled
def _means(groups: IntArray, values: FloatArray) -> FloatArray:
    """(groups, columns): of the rows in each group."""
    sizes = np.bincount(groups)
    means = np.zeros((len(sizes), values.shape[1]), np.float32)
    for row, group in enumerate(groups):
        for column in range(values.shape[1]):
            means[group, column] += values[row, column] / np.float32(sizes[group])
    return means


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
    votes, trees = np.zeros((len(features), beams), np.float32), len(roots)
    nodes = np.empty(len(features), np.uint32)
    for tree in range(trees):
        nodes[:], is_moving = roots[tree], True
        # All rows go down a level together, so that the processor need not guess any one's turn.
        while is_moving:
            is_moving = False
            for row, node in enumerate(nodes):
                value, missing_go_right = features[row, column[node] // 2], column[node] % 2
                goes_right = (value > threshold[node]) | (np.isnan(value) & missing_go_right)
                nodes[row] = left[node] + goes_right if left[node] else node
                is_moving |= left[node] > 0
        for row, node in enumerate(nodes):
            offset = features[row, anchor] if tree >= trees - relative_trees else 0
            for place in range(leaf_beams.shape[1] if 0 <= offset < beams else 0):
                beam = leaf_beams[leaf_number[node], place] + int(offset)
                share = halves[leaf_values[leaf_number[node], place]]
                votes[row, beam - beams if beam >= beams else beam] += share
    votes /= np.float32(trees)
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

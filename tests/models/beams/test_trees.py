import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor

from semiblind.models.beams.ranking import strongest
from semiblind.models.beams.trees import THOROUGH, Predictor, flatten, full_trees, grow, prune

HALF_FLOAT = 3e-4
KINDS = ["extra_trees", "random_forest"]


def exported(features, targets, kind, trees=6):
    grown = grow(features, targets, kind=kind, trees=trees, max_leaves=200, seed=1)
    model = flatten(full_trees(grown, features, targets))
    return grown, Predictor(model, targets.shape[1])


def mean_of(grown, asked):
    return np.mean([tree.predict(asked) for tree in grown], axis=0)


def with_gaps(rng, rows):
    features = rng.normal(size=(rows, 5)).astype(np.float32)
    features[:, :2][rng.random((rows, 2)) < 0.3] = np.nan
    return features


@pytest.mark.parametrize("kind", KINDS)
def test_exported_forest_predicts_like_scikit_learn(kind):
    rng = np.random.default_rng(0)
    grown, predictor = exported(with_gaps(rng, 400), rng.random((400, 7)), kind)
    asked = with_gaps(rng, 600)
    asked[::7, 4] = np.nan  # Missing now, but never in training.
    np.testing.assert_allclose(predictor.predict(asked), mean_of(grown, asked), atol=HALF_FLOAT)
    np.testing.assert_allclose(
        predictor.predict(asked[:1]), mean_of(grown, asked[:1]), atol=HALF_FLOAT
    )


@pytest.mark.parametrize("kind", KINDS)
@given(features=arrays(np.float32, (12, 2), elements=st.floats(-1e8, 1e8, width=32)))
def test_values_at_and_beside_a_threshold_go_where_scikit_learn_sends_them(kind, features):
    grown, predictor = exported(features, np.eye(12), kind, trees=2)
    edges = np.append(grown[0].tree_.threshold, [0.0, -0.0]).astype(np.float32)
    edges = np.concatenate([edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf)])
    asked = np.vstack([features, np.column_stack([edges, edges])])
    np.testing.assert_allclose(predictor.predict(asked), mean_of(grown, asked), atol=HALF_FLOAT)


def test_wide_targets_give_each_leaf_the_mean_of_its_samples():
    rng = np.random.default_rng(0)
    features, targets = with_gaps(rng, 500), rng.random((500, THOROUGH.outputs + 10))
    grown, predictor = exported(features, targets, "extra_trees")
    asked = with_gaps(rng, 20)
    homes = [tree.apply(features) for tree in grown]
    expected = [
        np.mean(
            [targets[home == leaf].mean(axis=0) for home, leaf in zip(homes, leaves, strict=True)],
            axis=0,
        )
        for leaves in np.transpose([tree.apply(asked) for tree in grown])
    ]
    np.testing.assert_allclose(predictor.predict(asked), expected, atol=HALF_FLOAT)


def test_pruning_keeps_the_highest_beams_of_each_leaf():
    rng = np.random.default_rng(0)
    features, targets = with_gaps(rng, 100), rng.random((100, 9))
    grown = grow(features, targets, kind="extra_trees", trees=1, max_leaves=20, seed=0)
    model = flatten(prune(tree, 3) for tree in full_trees(grown, features, targets))
    whole = mean_of(grown, features)
    expected = np.where(whole >= np.sort(whole)[:, -3:-2], whole, 0)
    np.testing.assert_allclose(Predictor(model, 9).predict(features), expected, atol=HALF_FLOAT)


def test_relative_trees_predict_like_scikit_learn_turned_by_the_anchor():
    rng = np.random.default_rng(0)
    features, targets = with_gaps(rng, 100), rng.random((100, 7))
    grown = grow(features, targets, kind="extra_trees", trees=3, max_leaves=20, seed=0)
    predictor = Predictor(flatten(full_trees(grown, features, targets)), 7, relative_trees=1)
    anchors = rng.integers(-1, 7, 100)
    features[:, 4] = np.where(anchors < 0, np.nan, anchors)
    first, second, last = (tree.predict(features) for tree in grown)
    turned = [np.roll(row, by) * (by >= 0) for row, by in zip(last, anchors, strict=True)]
    expected = (first + second + turned) / 3
    np.testing.assert_allclose(predictor.predict(features, anchor=4), expected, atol=HALF_FLOAT)


@pytest.mark.parametrize(
    ("kind", "forest"), list(zip(KINDS, [ExtraTreesRegressor, RandomForestRegressor], strict=True))
)
def test_many_trees_agree_with_scikit_learns_own_forest_of_that_kind(kind, forest):
    rng = np.random.default_rng(0)
    features, targets = with_gaps(rng, 150), rng.random((150, 2))
    theirs = forest(200, max_leaf_nodes=200, random_state=0).fit(features, targets)
    _, predictor = exported(features, targets, kind, trees=200)
    # On noise the two kinds differ by 0.09, as only a random forest leaves rows out of a tree.
    assert abs(predictor.predict(features) - theirs.predict(features)).mean() < 0.02


@given(
    values=arrays(float, (3, 9), elements=st.sampled_from([-np.inf, -1.0, 0.0, 0.5, 7.0])),
    count=st.integers(0, 12),
)
def test_the_strongest_are_those_of_a_stable_sort(values, count):
    columns, top = strongest(values, count)
    assert columns.tolist() == np.argsort(-values, kind="stable")[:, :count].tolist()
    assert top.tolist() == np.take_along_axis(values, columns, axis=1).tolist()

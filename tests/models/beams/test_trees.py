import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from semiblind.models.beams.trees import THOROUGH, Predictor, flatten, full_trees, grow, prune

HALF_FLOAT = 3e-4
KINDS = ["extra_trees", "random_forest"]


def exported(features, targets, kind, trees=6):
    estimator = grow(features, targets, kind=kind, trees=trees, max_leaves=200, seed=1)
    model = flatten(full_trees(estimator, features, targets))
    return estimator, Predictor(model, targets.shape[1])


def with_gaps(rng, rows):
    features = rng.normal(size=(rows, 5)).astype(np.float32)
    features[:, :2][rng.random((rows, 2)) < 0.3] = np.nan
    return features


@pytest.mark.parametrize("kind", KINDS)
def test_exported_forest_predicts_like_scikit_learn(kind):
    rng = np.random.default_rng(0)
    estimator, predictor = exported(with_gaps(rng, 400), rng.random((400, 7)), kind)
    asked = with_gaps(rng, 600)
    asked[::7, 4] = np.nan  # Missing now, but never in training.
    np.testing.assert_allclose(predictor.predict(asked), estimator.predict(asked), atol=HALF_FLOAT)
    np.testing.assert_allclose(
        predictor.predict(asked[:1]), estimator.predict(asked[:1]), atol=HALF_FLOAT
    )


@pytest.mark.parametrize("kind", KINDS)
@given(features=arrays(np.float32, (12, 2), elements=st.floats(-1e8, 1e8, width=32)))
def test_values_at_and_beside_a_threshold_go_where_scikit_learn_sends_them(kind, features):
    estimator, predictor = exported(features, np.eye(12), kind, trees=2)
    edges = np.append(estimator.estimators_[0].tree_.threshold, [0.0, -0.0]).astype(np.float32)
    edges = np.concatenate([edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf)])
    asked = np.vstack([features, np.column_stack([edges, edges])])
    np.testing.assert_allclose(predictor.predict(asked), estimator.predict(asked), atol=HALF_FLOAT)


def test_wide_targets_give_each_leaf_the_mean_of_its_samples():
    rng = np.random.default_rng(0)
    features, targets = with_gaps(rng, 500), rng.random((500, THOROUGH.exact_outputs + 10))
    estimator, predictor = exported(features, targets, "extra_trees")
    asked = with_gaps(rng, 20)
    homes = estimator.apply(features).T
    expected = [
        np.mean(
            [targets[home == leaf].mean(axis=0) for home, leaf in zip(homes, leaves, strict=True)],
            axis=0,
        )
        for leaves in estimator.apply(asked)
    ]
    np.testing.assert_allclose(predictor.predict(asked), expected, atol=HALF_FLOAT)


def test_pruning_keeps_the_highest_beams_of_each_leaf():
    rng = np.random.default_rng(0)
    features, targets = with_gaps(rng, 100), rng.random((100, 9))
    estimator = grow(features, targets, kind="extra_trees", trees=1, max_leaves=20, seed=0)
    model = flatten(prune(tree, 3) for tree in full_trees(estimator, features, targets))
    whole = estimator.predict(features)
    expected = np.where(whole >= np.sort(whole)[:, -3:-2], whole, 0)
    np.testing.assert_allclose(Predictor(model, 9).predict(features), expected, atol=HALF_FLOAT)


def test_relative_trees_predict_like_scikit_learn_turned_by_the_anchor():
    rng = np.random.default_rng(0)
    features, targets = with_gaps(rng, 100), rng.random((100, 7))
    estimator = grow(features, targets, kind="extra_trees", trees=3, max_leaves=20, seed=0)
    predictor = Predictor(flatten(full_trees(estimator, features, targets)), 7, relative_trees=1)
    anchors = rng.integers(-1, 7, 100)
    features[:, 4] = np.where(anchors < 0, np.nan, anchors)
    first, second, last = (tree.predict(features) for tree in estimator.estimators_)
    turned = [np.roll(row, by) * (by >= 0) for row, by in zip(last, anchors, strict=True)]
    expected = (first + second + turned) / 3
    np.testing.assert_allclose(predictor.predict(features, anchor=4), expected, atol=HALF_FLOAT)

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import euclidean_distances, rbf_kernel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import semiblind
from semiblind.contracts.limits import MAX_APS, MAX_MODEL_BYTES
from semiblind.models.decoupling.features import Batch
from semiblind.models.decoupling.fitting import fit_model
from semiblind.models.decoupling.kernel import kernel_matrix
from semiblind.models.decoupling.paper import standardise
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.models.decoupling.svm import Svm, places_of
from semiblind.producers.loop import refit
from semiblind.stream_apps.state.npz import pack_model
from tests.models.decoupling.network import accuracy, decide, new_learner, walks, with_classes_only
from tests.support.messages import dual_band_reports, report


def scattered(rows, aps, seed, unheard=0.0):
    rng = np.random.default_rng(seed)
    values = rng.normal([[[5]], [[-100]]], [[[15]], [[10]]], (2, rows, aps)).astype(object)
    values[:, rng.random((rows, aps)) < unheard] = None
    return [{"k_db": k, "rsrp_dbm": rsrp} for k, rsrp in zip(*values.tolist(), strict=True)]


def noise(rows, aps, unheard=0.0):
    bands = scattered(rows, aps, 0, unheard), scattered(rows, aps, 1, unheard)
    return [{"sub6": sub6, "mmwave": mmwave} for sub6, mmwave in zip(*bands, strict=True)]


def reports(measurements):
    return [{"sub6": each} for each in measurements]


@pytest.mark.parametrize(("aps", "unheard"), [(1, 0.0), (5, 0.0), (9, 0.3)])
@pytest.mark.parametrize("placed", [0, 0.7])
def test_exported_arrays_predict_like_scikit_learn(aps, unheard, placed):
    rng, samples, asked = (
        np.random.default_rng(0),
        noise(400, aps, unheard),
        scattered(1000, aps, 2, unheard),
    )
    asked = reports(asked)
    for each in (*samples, *asked):
        if rng.random() < placed:
            each["x_m"], each["y_m"] = rng.uniform(5e6, 5e6 + 200, 2)
    model, estimators = fit_model(samples, DecouplingSettings())
    svm = Svm(model)
    batch = Batch(asked, svm.columns)
    points = standardise(batch.features, model)
    points = np.hstack([points, places_of(batch, model)]) if placed else points
    expected = np.transpose([svr.predict(points) - svr.intercept_ for svr in estimators])
    assert expected.std(axis=0).min() > 0.4
    line = model["anchor_share"] * batch.anchors + model["intercept"]
    np.testing.assert_allclose(svm.predict(batch).levels_db, line + expected, atol=0.01)


def test_the_kernel_is_scikit_learns_rbf_times_the_nearness_of_places():
    rng = np.random.default_rng(0)
    left, right = (rng.normal(size=(rows, 7)) * (rng.random((rows, 7)) < 0.7) for rows in (40, 70))
    apart = euclidean_distances(left[:, -2:], right[:, -2:], squared=True)
    expected = rbf_kernel(left[:, :-2], right[:, :-2], 0.4) * (0.3 + 0.7 / (1 + apart))
    np.testing.assert_allclose(kernel_matrix(left, right, 0.4, 0.7), expected, atol=2e-5)


def test_position_decides_where_2_6_ghz_cannot_and_may_be_left_out():
    def placed(seed):
        x_m = np.random.default_rng(seed).uniform(0, 400, 350)
        levels = np.where(x_m < 300, -80.0, -130.0).tolist()
        sub6 = {"rsrp_dbm": [-90.0]}
        return [
            report(sub6=sub6, mmwave={"rsrp_dbm": [level]}, x_m=x, y_m=0.0)
            for x, level in zip(x_m.tolist(), levels, strict=True)
        ]

    learner = new_learner()
    decide(learner, placed(0))
    refit(learner)
    assert accuracy(learner, placed(1)) > 0.9
    assert 0.7 < accuracy(learner, [each | {"x_m": None} for each in placed(2)]) < 0.8


def test_the_paper_profile_takes_a_level_that_differs_only_by_rounding():
    window = dual_band_reports(350)
    for each in window:
        each["sub6"]["rsrp_dbm"][0] = -140.0
    window[7]["sub6"]["rsrp_dbm"][0] = -139.99999999999997
    learner = new_learner(profile="paper")
    decide(learner, window)
    assert refit(learner)
    assert accuracy(learner, window) > 0.8


@pytest.mark.parametrize("count", [2, 3, 4])
def test_the_paper_profile_is_a_standard_scaler_and_the_papers_svm(count):
    train, test = scattered(350, 5, 0), scattered(2000, 5, 2)
    known, unknown = (np.array([m["k_db"] + m["rsrp_dbm"] for m in each]) for each in (train, test))
    score = known[:, 0] + np.random.default_rng(1).normal(0, 5, len(known))
    classes = 1 + np.digitize(score, np.quantile(score, np.arange(1, count) / count))
    samples = [{"sub6": m, "decoupling_class": n} for m, n in zip(train, classes, strict=True)]
    svm = Svm(fit_model(samples, DecouplingSettings(profile="paper")).arrays)
    papers = make_pipeline(StandardScaler(), SVC(C=1, gamma=0.4)).fit(known, classes)
    answers = svm.predict(Batch(reports(test), svm.columns)).classes
    np.testing.assert_array_equal(answers, papers.predict(unknown))


def test_a_model_of_the_most_aps_and_pure_noise_fits_one_record():
    samples = noise(600, MAX_APS)
    for sample, mmwave in zip(samples, scattered(600, 1, 3), strict=True):
        sample["mmwave"] = mmwave
    model = fit_model(samples, DecouplingSettings()).arrays
    assert MAX_MODEL_BYTES / 2 < len(pack_model(model)) <= MAX_MODEL_BYTES


@pytest.mark.parametrize(
    "damage",
    [
        {"dual": np.ones(3)},
        {"classes": np.array([1, 7])},
        {"gamma": np.array(np.nan)},
        {"aps": np.array(["a"])},
        {"limits": np.array(["a", "b", "c"])},
    ],
)
def test_arrays_that_are_no_svm_are_refused(damage):
    with pytest.raises(ValueError, match="not a decoupling SVM"):
        Svm(fit_model(noise(50, 2), DecouplingSettings()).arrays | damage)


@pytest.mark.parametrize("labels", [lambda table: table, with_classes_only])
@pytest.mark.parametrize(
    "estimator", [Ridge(), make_pipeline(StandardScaler(), SVC()), RandomForestClassifier(3)]
)
def test_any_estimator_stands_in_with_the_same_budget_and_memory(estimator, labels):
    result = semiblind.evaluate("decoupling", labels(walks(2, 600)), estimator)
    assert result.fits > 1
    assert result.mmwave_share <= 0.1
    assert result.accuracy > result.rivals["thresholds"] + 0.1
    assert not hasattr(estimator, "n_features_in_")


def test_it_is_the_estimator_that_answers_and_it_cannot_be_saved():
    def scored(estimator):
        def folded(reports):
            for each in reports:
                each["mmwave"]["k_db"] = [each["sub6"]["k_db"][0]] * 3
            return reports

        learner = new_learner(estimator)
        decide(learner, folded(dual_band_reports(350)))
        refit(learner)
        decide(learner, folded(dual_band_reports(100, seed=1)))
        with pytest.raises(ValueError, match="no pickle"):
            learner.models()
        return accuracy(learner, folded(dual_band_reports(300, seed=2)))

    assert scored(Ridge()) > scored(DummyRegressor()) + 0.1

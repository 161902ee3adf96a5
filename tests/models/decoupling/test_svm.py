import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import semiblind
from semiblind.contracts.limits import MAX_APS, MAX_MODEL_BYTES
from semiblind.models.decoupling.features import Batch
from semiblind.models.decoupling.fitting import fit_model
from semiblind.models.decoupling.paper import standardise
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.models.decoupling.svm import Svm
from semiblind.producers.loop import refit
from semiblind.stream_apps.state.npz import pack_model
from tests.models.decoupling.network import accuracy, decide, new_learner, walks, with_classes_only
from tests.support.messages import dual_band_reports


def scattered(rows, aps, seed, unheard=0.0):
    rng = np.random.default_rng(seed)
    values = rng.normal([[[5]], [[-100]]], [[[15]], [[10]]], (2, rows, aps)).astype(object)
    values[:, rng.random((rows, aps)) < unheard] = None
    return [{"k_db": k, "rsrp_dbm": rsrp} for k, rsrp in zip(*values.tolist(), strict=True)]


def noise(rows, aps, unheard=0.0):
    bands = scattered(rows, aps, 0, unheard), scattered(rows, aps, 1, unheard)
    return [{"sub6": sub6, "mmwave": mmwave} for sub6, mmwave in zip(*bands, strict=True)]


@pytest.mark.parametrize(("aps", "unheard"), [(1, 0.0), (5, 0.0), (9, 0.3)])
def test_exported_arrays_predict_like_scikit_learn(aps, unheard):
    fitted = fit_model(noise(400, aps, unheard), DecouplingSettings())
    svm = Svm(fitted.arrays)
    batch = Batch(scattered(1000, aps, 2, unheard), svm.columns)
    points = standardise(batch.features, fitted.arrays)
    expected = np.transpose([svr.predict(points) for svr in fitted.estimators])
    assert expected.std(axis=0).min() > 0.4
    levels = svm.predict(batch)[:, :2]
    np.testing.assert_allclose(levels, batch.anchors + fitted.offsets + expected, atol=0.01)


@pytest.mark.parametrize("count", [2, 3, 4])
def test_the_paper_profile_is_a_standard_scaler_and_the_papers_svm(count):
    train, test = scattered(350, 5, 0), scattered(2000, 5, 2)
    known, unknown = (np.array([m["k_db"] + m["rsrp_dbm"] for m in each]) for each in (train, test))
    score = known[:, 0] + np.random.default_rng(1).normal(0, 5, len(known))
    classes = 1 + np.digitize(score, np.quantile(score, np.arange(1, count) / count))
    samples = [{"sub6": m, "decoupling_class": n} for m, n in zip(train, classes, strict=True)]
    svm = Svm(fit_model(samples, DecouplingSettings(profile="paper")).arrays)
    papers = make_pipeline(StandardScaler(), SVC(C=1, gamma=0.4)).fit(known, classes)
    answers = svm.predict(Batch(test, svm.columns))[:, 3]
    np.testing.assert_array_equal(answers, papers.predict(unknown))


def test_remoteness_runs_from_a_known_place_to_a_strange_one():
    samples = noise(100, 3)
    svm = Svm(fit_model(samples, DecouplingSettings()).arrays)
    places = [samples[-1]["sub6"], {"rsrp_dbm": {"new": -20.0}}]
    np.testing.assert_allclose(svm.predict(Batch(places, svm.columns))[:, 2], [0, 1], atol=0.05)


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

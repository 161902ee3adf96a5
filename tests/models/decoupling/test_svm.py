import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from semiblind.contracts.limits import MAX_APS, MAX_MODEL_BYTES
from semiblind.models.decoupling.fitting import SAMPLE, fit_samples, fit_svm
from semiblind.models.decoupling.levels import Levels
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.models.decoupling.svm import Svm, raw_features, standardise
from semiblind.stream_apps.state.npz import pack_model


def scattered(rows, aps, seed, unheard=0.0):
    rng = np.random.default_rng(seed)
    k_db, rsrp_dbm = rng.normal(5, 15, (rows, aps)), rng.normal(-100, 10, (rows, aps))
    gone = rng.random((rows, aps)) < unheard
    k_db[gone] = rsrp_dbm[gone] = np.nan
    return Levels.of_table(rsrp_dbm, k_db)


def noisy_classes(band, count):
    score = np.nan_to_num(band.k_db[:, 0]) + np.random.default_rng(1).normal(0, 5, len(band.k_db))
    return 1 + np.digitize(score, np.quantile(score, np.arange(1, count) / count))


@pytest.mark.parametrize("classes", [2, 3, 4])
@pytest.mark.parametrize(("aps", "unheard"), [(1, 0.0), (5, 0.0), (9, 0.3)])
def test_exported_svm_predicts_like_scikit_learn(classes, aps, unheard):
    train, test = scattered(400, aps, 0, unheard), scattered(3000, aps, 2, unheard)
    model, svc = fit_svm(raw_features(train), noisy_classes(train, classes), DecouplingSettings())
    expected = svc.predict(standardise(raw_features(test), model))
    assert len(set(expected)) == classes
    np.testing.assert_array_equal(Svm(model).predict(test).classes, expected)


def test_the_paper_profile_is_a_standard_scaler_and_the_papers_svm():
    train, test = scattered(350, 5, 0), scattered(2000, 5, 2)
    classes = noisy_classes(train, 4)
    model, _ = fit_svm(raw_features(train), classes, DecouplingSettings(profile="paper"))
    papers = make_pipeline(StandardScaler(), SVC(C=1, gamma=0.4))
    papers.fit(np.hstack([train.k_db, train.rsrp_dbm]), classes)
    expected = papers.predict(np.hstack([test.k_db, test.rsrp_dbm]))
    np.testing.assert_array_equal(Svm(model).predict(test).classes, expected)


def test_margin_and_remoteness_are_by_products_of_the_same_kernel():
    train, test = scattered(300, 3, 0), scattered(200, 3, 2)
    model, svc = fit_svm(raw_features(train), noisy_classes(train, 2), DecouplingSettings())
    prediction, points = Svm(model).predict(test), standardise(raw_features(test), model)
    np.testing.assert_allclose(prediction.margin, np.abs(svc.decision_function(points)), atol=1e-6)
    squared = ((points[:, None] - model["support"]) ** 2).sum(axis=2).min(axis=1)
    np.testing.assert_allclose(prediction.remoteness, model["gamma"] * squared, atol=1e-6)


def test_a_model_of_the_most_aps_and_pure_noise_fits_one_record():
    band, rng = scattered(700, MAX_APS, 0), np.random.default_rng(0)
    samples = [
        {"sub6": {"rsrp_dbm": rsrp, "k_db": k}, "decoupling_class": int(rng.integers(1, 5))}
        for rsrp, k in zip(band.rsrp_dbm.tolist(), band.k_db.tolist(), strict=True)
    ]
    model = fit_samples([SAMPLE.dump_json(sample) for sample in samples], 700, DecouplingSettings())
    assert MAX_MODEL_BYTES / 2 < len(pack_model(model)) <= MAX_MODEL_BYTES


@pytest.mark.parametrize(
    "damage", [{"dual": np.ones(3)}, {"classes": np.array([1, 7])}, {"gamma": np.array(np.nan)}]
)
def test_arrays_that_are_no_svm_are_refused(damage):
    train = scattered(50, 2, 0)
    model, _ = fit_svm(raw_features(train), noisy_classes(train, 2), DecouplingSettings())
    with pytest.raises(ValueError, match="not a decoupling SVM"):
        Svm(model | damage)

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from semiblind.evaluation.decoupling import evaluate_decoupling
from semiblind.measurements.decoupling import read_decoupling
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.producers.recording import record_decoupling
from semiblind.producers.scenario import load_decoupling_scenario
from semiblind.studies.decoupling.algorithm_1 import Experiment, Split, score, split_rows
from semiblind.studies.decoupling.algorithm_2 import fixed_thresholds
from semiblind.studies.decoupling.data_pictures import principal_components
from semiblind.studies.decoupling.settings import StudySettings
from semiblind.studies.decoupling.stream import stream_scores
from semiblind.studies.decoupling.subject import choose_subject, standardise
from semiblind.studies.progress import no_progress

DEFAULTS = StudySettings()


def subject_of(path):
    return choose_subject(read_decoupling(path), None, DEFAULTS.learner())


@pytest.fixture(scope="module")
def published(data):
    return subject_of(data / "decoupling" / "Dataset_Blind_Decoupling_All.xls")


def experiment_on(subject, sizes):
    split = replace(split_rows(len(subject.classes)), sizes=sizes)
    return Experiment(subject.features, subject.classes, split, DEFAULTS.seed)


def test_the_default_shuffles_give_the_papers_result(published):
    experiment = experiment_on(published, range(350, 3001, 2650))
    rbf = experiment.curve("rbf", DEFAULTS.shuffles, no_progress)
    assert rbf[350].accuracy >= 0.95
    assert rbf[3000].accuracy == pytest.approx(0.968, abs=0.001)
    assert experiment.curve("linear", 1, no_progress)[3000].accuracy < 0.85


def test_many_shuffles_score_as_a_scikit_learn_pipeline_does(data, published):
    table = pd.read_csv(data / "decoupling" / "labelled_1_ue.csv").to_numpy()
    features, classes = table[:, :10], table[:, 10]
    svm, expected = make_pipeline(StandardScaler(), SVC(C=1, gamma=0.4)), []
    for shuffle in range(60):
        rows = np.random.default_rng(shuffle).permutation(3000)[:350]
        svm.fit(features[rows], classes[rows])
        expected.append(svm.score(features[3000:], classes[3000:]))
    claim = experiment_on(published, range(50, 3001, 50)).claim(60, no_progress)
    assert claim.training_rows == 350
    assert (claim.accuracy, claim.accuracy_median, claim.accuracy_lowest) == pytest.approx(
        (np.mean(expected), np.median(expected), min(expected))
    )


def test_the_dual_band_workbook_gives_the_papers_offsets(data):
    subject = subject_of(data / "decoupling" / "Measurements_2600_28GHz.xlsx")
    found, _ = fixed_thresholds(subject, DEFAULTS.learner())
    assert (found.k_offset_from, found.rsrp_offset_from) == ("data", "data")
    assert (round(found.k_offset_db, 2), round(found.rsrp_offset_db, 2)) == (-5.03, 23.24)
    assert round(found.accuracy, 3) == 0.769


def test_a_file_with_only_classes_borrows_the_papers_offsets(published):
    found, _ = fixed_thresholds(published, DEFAULTS.learner())
    assert (found.k_offset_from, found.rsrp_offset_from) == ("paper", "paper")
    assert found.accuracy == pytest.approx(0.729, abs=0.001)


@pytest.mark.parametrize(
    ("rows", "sizes", "window_rows", "windows"),
    [
        (3843, range(50, 3001, 50), 200, 4),
        (1571, range(50, 1201, 50), 92, 4),
        (50, range(10, 31, 10), 5, 4),
        (38_430, range(50, 3001, 50), 200, 10),
    ],
)
def test_the_split_scales_and_tests_only_later_rows(rows, sizes, window_rows, windows):
    split = split_rows(rows)
    assert (split.sizes, split.window_rows, split.windows) == (sizes, window_rows, windows)
    assert (split.test_rows[0], split.test_rows[-1]) == (sizes[-1], rows - 1)
    assert (np.diff(split.test_rows) > 0).all()


def test_a_window_succeeds_only_above_90_percent():
    correct = np.ones((2, 25), dtype=bool)
    correct[0, 0] = correct[:, 20:] = False
    found = score(correct, Split(range(1), np.arange(25), window_rows=10))
    assert (found.success_rate, found.success_rate_sd) == (0.75, 0.25)
    assert (found.accuracy_lowest, found.accuracy_highest) == (19 / 25, 20 / 25)


def test_scaling_takes_nothing_from_the_test_rows():
    known = np.array([[1, 5, np.nan], [3, 5, np.nan]])
    tested = np.array([[np.nan, 7, 1], [102, 5, 2]])
    assert_array_equal(standardise(known, tested), [[-1, 2, 0], [100, 0, 0]])


def test_principal_components_are_scikit_learns():
    features = np.random.default_rng(0).normal(size=(200, 6)) * [1, 2, 3, 4, 5, 6]
    points, explained = principal_components(features - features.mean(axis=0))
    reference = PCA(3).fit(features)
    assert_allclose(abs(points), abs(reference.transform(features)), atol=1e-8)
    assert_allclose(explained, reference.explained_variance_ratio_)


def test_stream_order_gives_what_evaluate_gives():
    log = record_decoupling(load_decoupling_scenario().with_overrides(ues=5), 300)
    found = stream_scores(log, StudySettings(runs=1, seed=4), no_progress)
    points = {(point.policy, point.budget): point for point in found.points}
    for key, settings in {
        ("paper", 0): {"profile": "paper"},
        ("audits", 0.1): {"probes": False, "audit_share": 0.1},
        ("probes", 0.1): {},
    }.items():
        same = evaluate_decoupling(
            log, DecouplingSettings(training_samples=100, seed=4, **settings)
        )
        assert points[key].accuracy == same.accuracy
        assert points[key].mmwave_share == same.mmwave_share

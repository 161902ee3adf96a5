from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from semiblind import evaluate
from semiblind.measurements.recordings.decoupling import read_decoupling
from semiblind.studies.decoupling import stream
from semiblind.studies.decoupling.algorithm_1 import Experiment, Split, score, split_rows, vote
from semiblind.studies.decoupling.algorithm_2 import fixed_thresholds
from semiblind.studies.decoupling.data_pictures import principal_components
from semiblind.studies.decoupling.settings import StudySettings
from semiblind.studies.decoupling.stream import stream_scores
from semiblind.studies.decoupling.subject import choose_subject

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
    rbf = experiment.curve("rbf", DEFAULTS.shuffles)
    assert rbf[350].accuracy >= 0.95
    assert rbf[3000].accuracy == pytest.approx(0.968, abs=0.001)
    assert experiment.curve("linear", 1)[3000].accuracy < 0.85


def test_many_shuffles_score_as_a_scikit_learn_pipeline_does(data, published):
    table = pd.read_csv(data / "decoupling" / "labelled_1_ue.csv").to_numpy()
    features, classes = table[:, :10], table[:, 10]
    svm, expected = make_pipeline(StandardScaler(), SVC(C=1, gamma=0.4)), []
    for shuffle in range(60):
        rows = np.random.default_rng(shuffle).permutation(3000)[:350]
        svm.fit(features[rows], classes[rows])
        expected.append(svm.score(features[3000:], classes[3000:]))
    claim = experiment_on(published, range(50, 3001, 50)).claim(60)
    assert claim.training_rows == 350
    assert (claim.accuracy, claim.accuracy_median, claim.accuracy_lowest) == pytest.approx(
        (np.mean(expected), np.median(expected), min(expected))
    )


@pytest.mark.parametrize("kernel", ["rbf", "linear"])
@pytest.mark.parametrize("classes", [[1, 3], [1, 2, 4], [1, 2, 3, 4]])
def test_the_vote_is_what_scikit_learn_predicts(kernel, classes):
    rng = np.random.default_rng(0)
    points = rng.normal(size=(1300, 4))
    truth = np.take(classes, (points + rng.normal(size=(1300, 4)))[:, : len(classes)].argmax(1))
    svm = SVC(kernel=kernel, gamma=0.4).fit(points[:300], truth[:300])
    assert vote(svm, points).tolist() == svm.predict(points).tolist()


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


def test_an_ap_that_only_a_test_row_does_not_hear_counts_as_the_weakest_heard():
    levels = np.random.default_rng(0).uniform(-100, -60, (120, 1))
    classes = np.where(levels[:, 0] > -90, 3, 1)
    levels[100:], classes[100:] = np.nan, 1
    experiment = Experiment(levels, classes, Split(range(100, 101), np.arange(100, 120), 5), 0)
    assert experiment.curve("rbf", 1)[100].accuracy == 1


def test_principal_components_are_scikit_learns():
    features = np.random.default_rng(0).normal(size=(200, 6)) * [1, 2, 3, 4, 5, 6]
    points, explained = principal_components(features - features.mean(axis=0))
    reference = PCA(3).fit(features)
    assert_allclose(abs(points), abs(reference.transform(features)), atol=1e-8)
    assert_allclose(explained, reference.explained_variance_ratio_)


def walk(rows, ues=2):
    """One AP, whose level swings slowly through every class."""
    sub6 = -88 + 15 * np.sin(np.arange(rows) / 40)
    noise = np.random.default_rng(0).normal(0, 2, rows)
    columns = {"P_sub6_cell_1": sub6, "P_mmw_cell_1": sub6 - 23 + noise}
    return pd.DataFrame({"ue": [f"ue-{row % ues}" for row in range(rows)], **columns})


def test_stream_order_gives_what_evaluate_gives(monkeypatch):
    monkeypatch.setattr(stream, "AUDIT_SHARES", [0.1])
    monkeypatch.setattr(stream, "PROBE_BUDGETS", [0.1])
    table = walk(750, ues=8)
    found = stream_scores(read_decoupling(table), StudySettings(runs=1, seed=4))
    ways = [{"profile": "paper"}, {"probes": False, "audit_share": 0.1}, {}]
    for point, way in zip(found.points, ways, strict=True):
        same = evaluate("decoupling", table, training_samples=250, seed=4, **way)
        assert (point.accuracy, point.mmwave_share) == (same.accuracy, same.mmwave_share)
        assert point.rivals == same.rivals


@pytest.mark.parametrize(("rows", "ues", "scored"), [(747, 1, 498), (1500, 100, 1150)])
def test_stream_order_is_left_out_when_the_rows_are_too_few(rows, ues, scored):
    found = stream_scores(read_decoupling(walk(rows, ues)), DEFAULTS)
    assert found.points == []
    assert found.scored_rows == scored < found.scored_rows_needed


def test_bands_with_different_aps_are_compared_by_their_highest_values():
    table = walk(60).assign(P_sub6_cell_2=-130.0, P_mmw_cell_1=lambda t: t.P_sub6_cell_1 - 20)
    subject = choose_subject(read_decoupling(table), None, DEFAULTS.learner())
    found, _ = fixed_thresholds(subject, DEFAULTS.learner())
    assert (found.rsrp_offset_db, found.accuracy) == pytest.approx((20, 1))

import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from semiblind.errors import UserError
from semiblind.measurements.recordings import BeamRecording
from semiblind.measurements.recordings.beams import read_beams, write_beams
from semiblind.studies.beams import imputation
from semiblind.studies.beams.results import run_experiments
from semiblind.studies.beams.scoring import forest, lead, rank_by, score
from semiblind.studies.beams.settings import StudySettings
from semiblind.studies.beams.study import Study
from semiblind.studies.beams.subject import choose_subject
from semiblind.studies.writing import write_report

QUICK = StudySettings(trees=3)


def road(rows=600, told_by="distance_m"):
    """Two sites and ten other beams, of which `told_by` alone tells the best."""
    rng = np.random.default_rng(0)
    features = {
        name: rng.uniform(0, 100, rows) for name in ("serving_rsrp_dbm", "distance_m", "cqi")
    }
    sites = [f"s{row % 2}" for row in range(rows)]
    return BeamRecording(
        ue=["ue"] * rows,
        site=sites,
        serving_beam=[f"{site}/serving" for site in sites],
        previous_beam=[None] * rows,
        features=features,
        beams=[f"s1/{beam}" for beam in range(10)],
        rsrp_dbm=-70 - abs(features[told_by][:, None] - 5 - 10 * np.arange(10)),
    )


def study(recording, settings=QUICK):
    return run_experiments(choose_subject(recording, settings), settings)


@pytest.fixture(scope="module")
def results():
    return study(road())


def test_every_model_finds_what_the_baselines_cannot(results):
    scores = [*results.strategies.values(), *results.groupings.values()]
    for group in (*results.forests.values(), *results.imputation.values()):
        scores += group.values()
    assert len(scores) == 20
    assert min(each["hit_rate"]["3"] for each in scores) > 0.7
    assert max(each["hit_rate"]["3"] for each in results.baselines.values()) < 0.45


def test_the_finding_holds_when_only_distance_tells_the_beam(results):
    assert results.finding["thesis"].holds
    assert results.finding["default"].holds
    assert list(results.feature_sets["default"]) == ["primary", "distance", "all"]
    assert results.importance["distance_m"] > 0.3 > 0.03 > abs(results.importance["cqi"])


def test_the_finding_fails_when_the_serving_rsrp_tells_the_beam():
    assert study(road(300, told_by="serving_rsrp_dbm")).finding["default"].holds is False


def test_the_latest_rows_are_scored_and_never_learned_from():
    recording = road()
    recording.rsrp_dbm[420:] = np.roll(recording.rsrp_dbm[420:], 5, axis=1)
    split = choose_subject(recording, QUICK).split
    assert [each["id"] for each in split.test.requests] == [f"study:{r}" for r in range(420, 600)]
    assert score(rank_by(split, forest(QUICK.learner())), split.test)["hit_rate"]["1"] < 0.02


def test_rows_that_measured_a_few_beams_are_neither_learned_from_nor_scored():
    subject = choose_subject(replace(road(), swept=np.arange(600) % 3 == 0), QUICK)
    requests = subject.split.training.requests + subject.split.test.requests
    assert [each["id"] for each in requests] == [f"study:{row}" for row in range(0, 600, 3)]
    assert subject.partial_rows == 400


def test_imputation_starts_from_a_window_audits_and_offered_beams():
    whole = choose_subject(road(1000), QUICK).split
    data = imputation.measure_less(whole, QUICK.learner(max_candidates=3))
    assert data.is_sweep[:200].all()
    assert data.is_sweep[200:].mean() == pytest.approx(0.05, abs=0.03)
    assert np.isfinite(data.rsrp_dbm[~data.is_sweep]).sum(axis=1).max() == 3


def test_the_interval_of_a_lead_is_wide_when_the_rows_are_alike():
    in_runs = np.repeat([1.0, 0, 1, 1, 0, 0, 1, 0, 0, 1], 100) - 0.4
    assert lead(in_runs, np.zeros(1000)).low < 0
    assert lead(np.random.default_rng(0).permutation(in_runs), np.zeros(1000)).low > 0


def test_a_bare_recording_with_a_late_site_and_a_silent_row_still_gets_a_report(tmp_path):
    recording = road(120)
    recording.rsrp_dbm[3] = np.nan
    recording = replace(
        recording,
        site=["s0"] * 110 + ["<b>$"] * 10,
        serving_beam=["s0/0"] * 110 + ["<b>$/$"] * 10,
        features={"serving_rsrp_dbm": np.zeros(120)},
        beams=recording.beams[:1],
        rsrp_dbm=recording.rsrp_dbm[:, :1],
        has_serving=False,
        notes=("2 closing lines",),
    )
    _, report = Study(recording, QUICK, None).run()
    page = write_report(report, tmp_path).read_text()
    assert "1 have no value" in page
    assert all(note in page for note in ("2 closing lines", "has no such help", "only 2 beams"))
    assert "the rows give no distance" in page


def test_too_few_rows_are_refused():
    with pytest.raises(UserError, match=r"has 99 sweeps .* needs 100"):
        choose_subject(road(99), QUICK)


def test_the_command_repeats_the_study_and_writes_its_numbers(tmp_path):
    write_beams(road(200), tmp_path / "road.csv")
    command = ["study", "beams", "road.csv", "--out", "out", "--trees", "3", "--json"]
    done = subprocess.run(
        [sys.executable, "-m", "semiblind", *command], cwd=tmp_path, capture_output=True, check=True
    )
    printed = json.loads(done.stdout)
    assert printed == study(read_beams(tmp_path / "road.csv")).model_dump(mode="json")
    drawn = pd.read_csv(tmp_path / "out/beams-baselines.csv").set_index(["model", "beams"]).hit_rate
    assert drawn["Default forest", 3] == pytest.approx(printed["hit_rate"]["3"])
    assert (tmp_path / "out/beams.html").read_text().count('src="data:image/png') == 10

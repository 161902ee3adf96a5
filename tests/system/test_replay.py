import json

import numpy as np
import pandas as pd

from tests.support.system import until


def test_the_papers_track_takes_the_app_from_training_to_blind(system, data):
    system.worker("decoupling")
    done = system.run("replay", "decoupling", data / "decoupling/dual_band.csv", "--json")

    reports = system.plain.read_to_end("decoupling.reports")
    decisions = system.plain.read_to_end("decoupling.decisions")
    assert len(decisions) == 1571
    assert [decision["id"] for decision in decisions] == [report["id"] for report in reports]
    assert {decision["measure_next"] for decision in decisions[:350]} == {"training"}
    for asked, report in zip(decisions, reports[1:], strict=False):
        assert ("mmwave" in report) == (asked["measure_next"] is not None)

    truth = pd.read_csv(data / "decoupling/dual_band.csv")["Class"].tolist()
    said = [each["predicted_class"] or each["baseline_class"] for each in decisions]
    accuracy = np.mean(np.equal(said, truth)[350:])
    assert json.loads(done.stdout)["accuracy"] == accuracy > 0.93
    decided = [each["decoupling_class"] for each in decisions]
    assert np.count_nonzero(np.diff(decided[350:])) <= np.count_nonzero(np.diff(truth[350:]))

    audited = [
        (decision["predicted_class"] or decision["baseline_class"]) == true_class
        for report, decision, true_class in zip(reports, decisions, truth, strict=True)
        if report.get("measured_for") == "audit"
    ]
    until(lambda: system.plain.snapshot(reports[0]["cluster"]).get("labels") == len(audited))
    snapshot = system.plain.snapshot(reports[0]["cluster"])
    assert snapshot["phase"] == "blind"
    assert snapshot["accuracy"] == sum(audited) / len(audited)
    assert "svm" in {decision["source"] for decision in decisions}


def test_a_deepsense_file_gets_an_answer_for_every_request(system, data):
    system.worker("beams")
    file = min((data / "beams").glob("*.csv*"), key=lambda path: path.stat().st_size)
    summary = json.loads(system.run("replay", "beams", file, "--json", "--rate=100").stdout)

    requests = system.plain.read_to_end("beams.requests")
    answers = system.plain.read_to_end("beams.candidates")
    assert len(requests) == summary["rows"] == len(pd.read_csv(file))
    assert sorted(answer["id"] for answer in answers) == sorted(each["id"] for each in requests)
    versions = {answer["model_version"] for answer in answers}
    assert min(versions) == 0
    assert max(versions) > 1
    assert summary["hit_rate"]["3"] > 0.75


def test_a_running_gnb_is_followed_into_a_scope_of_its_own_until_it_is_stopped(system, tmp_path):
    system.run("emulate", "beams", "--record", whole := tmp_path / "whole.log", "--rows=60")
    text, log = whole.read_bytes(), tmp_path / "gnb.log"
    log.write_bytes(text[: len(text) // 2])
    system.worker("beams", "--warmup-sweeps=5")
    shadow = system.start("replay", "beams", log, "--follow", "--scope=shadow")
    until(lambda: system.plain.read("beams.candidates"))
    with log.open("ab") as growing:
        growing.write(text[len(text) // 2 :])
    until(lambda: len(system.plain.read("beams.feedback")) == 60)
    shadow.terminate()
    assert shadow.wait(60) == 0
    assert "60 of 60 rows answered" in shadow.log
    assert all(each["site"].startswith("shadow") for each in system.plain.read("beams.requests"))


def test_a_file_without_28_ghz_is_refused_with_the_reason(system, data):
    done = system.run("replay", "decoupling", data / "decoupling/labelled_1_ue.csv", status=1)
    assert "no 28 GHz values" in done.stderr


def test_with_no_worker_it_says_what_to_start(system, tmp_path):
    system.run("emulate", "decoupling", "--record", tmp_path / "log.csv", "--rows=5")
    done = system.run("replay", "decoupling", tmp_path / "log.csv", "--timeout-s=1", status=1)
    assert "row 1 got no answer" in done.stderr
    assert "semiblind run decoupling" in done.stderr

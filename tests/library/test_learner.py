import numpy as np
import pytest

import semiblind


def report(level=-80.0, **more):
    return {"cluster": "lab", "ue": "phone", "sub6": {"rsrp_dbm": [level]}, **more}


def test_a_simulator_measures_less_and_less_and_is_told_the_right_band():
    learner, measured, right = semiblind.Learner("decoupling", training_samples=100), [], []
    for step, level in enumerate(-88 + 15 * np.sin(np.arange(1000) / 15)):
        measured.append(learner.must_measure("lab", "phone"))
        mmwave = {"rsrp_dbm": np.array([level - 25], np.float32)} if measured[-1] else None
        decision = learner.ask(**report(level, time=step, mmwave=mmwave))
        right.append((decision["downlink"]["band"] == "mmwave") == (level - 25 > -115))
    assert all(measured[1:101])
    assert 0 < np.mean(measured[200:]) < 0.12
    assert np.mean(right[200:]) > 0.95
    assert learner.figures("lab")["audits_received"] > 5


def test_a_measurement_after_an_ignored_ask_is_no_audit():
    learner = semiblind.Learner("decoupling")
    learner.ask(**report())
    assert learner._question(report()).get("measured_for") is None
    assert learner._question(report(mmwave={"rsrp_dbm": [-100]})).get("measured_for") is None


def test_beam_feedback_is_built_from_the_answer_once():
    learner = semiblind.Learner("beams")
    request = {"site": "s", "ue": "u", "serving_beam": "s/0", "serving_rsrp_dbm": np.float32(-90)}
    answer = learner.ask(**request)
    learner.feed_back(answer, {"s/1": -95, "s/2": np.float32(-80), "s/3": np.nan})
    assert learner.ask(**request)["beams"][0] == "s/2"
    with pytest.raises(semiblind.UserError, match="has had its feedback"):
        learner.feed_back(answer, {"s/1": -95})


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        (report(mmwav={"rsrp_dbm": [-100]}), "mmwav"),
        (report(ue=7), "ue"),
        (report(16), "156"),
        (report(x_m=object()), "JSON values"),
    ],
)
def test_a_careless_report_is_refused_with_its_field(fields, words):
    with pytest.raises(semiblind.UserError, match=words):
        semiblind.Learner("decoupling").ask(**fields)


def test_an_unknown_scope_has_no_figures():
    with pytest.raises(semiblind.UserError, match="no cluster 'lab'"):
        semiblind.Learner("decoupling").figures("lab")


def test_feedback_is_dated_on_the_clock_of_its_request():
    learner, sent = semiblind.Learner("beams"), []
    learner.send_feedback = sent.extend
    request = {"site": "s", "ue": "u", "serving_beam": "s/0", "serving_rsrp_dbm": -90}
    for answer in learner.ask_all([request | {"time": 7}, request]):
        learner.feed_back(answer, {"s/1": -95})
    assert sent[0]["time"] == 7
    assert sent[1]["time"] > sent[1]["request"]["time"] > 1e9


def test_an_unknown_app_is_named():
    with pytest.raises(semiblind.UserError, match="decoupling, beams"):
        semiblind.Learner("beam")

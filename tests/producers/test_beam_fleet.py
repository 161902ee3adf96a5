import numpy as np
import pytest

from semiblind.contracts.beams import FEEDBACK, Request
from semiblind.errors import UserError
from semiblind.producers.beams.fleet import BeamFleet
from semiblind.producers.recording import record_beams
from semiblind.producers.scenario import load_beam_scenario


def fleet_of(seed=0, run_id="run"):
    return BeamFleet(load_beam_scenario().with_overrides(seed), run_id)


def offer(request, beams=(), sweep=None):
    echoed = {name: request[name] for name in ("id", "time", "site", "ue")}
    ranking = {"beams": list(beams), "scores": [0.5] * len(beams), "source": "forest"}
    return echoed | ranking | {"model_version": 1, "sweep": sweep}


def strongest(levels):
    return max((beam for beam in levels if levels[beam] is not None), key=levels.get)


@pytest.fixture
def restless(scenario_file):
    """Every UE asks at every step, and none loses its beam."""
    text = 'base = "paper"\nhand_over.weak_dbm = 0\nradio.sensitivity_dbm = -300'
    return BeamFleet(load_beam_scenario(scenario_file(text)), "run")


def test_the_thesis_network_has_168_beams_and_requests_carry_every_feature():
    fleet = fleet_of()
    assert (len(set(fleet.scenario.beams)), len(fleet.layout()), fleet.scenario.ues) == (168, 7, 40)
    request = fleet.step(1.0)[0]
    assert set(Request.__annotations__) - set(request) == {
        "confidence",
        "max_candidates",
        "rsrp_dbm",
    }
    assert request["serving_beam"].startswith(request["site"] + "/")


def test_a_ue_measures_only_what_it_is_offered_and_everything_on_a_sweep():
    fleet = fleet_of()
    first, second, third, *_ = fleet.step(1.0)
    truth = fleet.truth(first["id"])
    feedback = fleet.obey(
        [offer(first, ["s1/4", "s0/6", "gone/1"]), offer(second), offer(third, sweep="audit")]
    )
    assert [FEEDBACK.validate_python(each) for each in feedback] == feedback
    assert [each["request"] for each in feedback] == [first, second, third]
    offered, nothing, swept = (each["rsrp_dbm"] for each in feedback)
    assert offered == {"s1/4": truth["s1/4"], "s0/6": truth["s0/6"], "gone/1": None}
    assert nothing == {}
    assert list(swept) == fleet.scenario.beams
    assert min(level for level in swept.values() if level is not None) >= -128


def test_a_ue_hands_over_to_the_strongest_only_beyond_the_hysteresis(restless):
    expected, margins_db = [], []
    for request in restless.step(1.0):
        truth = restless.truth(request["id"])
        best, serving = strongest(truth), request["serving_beam"]
        margins_db.append(truth[best] - request["serving_rsrp_dbm"])
        expected.append((best, serving) if margins_db[-1] > 2 else (serving, None))
        restless.obey([offer(request, ["s0/0", best, "s6/23"])])
    assert any(0 < margin < 2 for margin in margins_db)
    assert max(margins_db) > 2
    assert [(r["serving_beam"], r["previous_beam"]) for r in restless.step(2.0)] == expected


def test_an_overtaken_answer_gives_feedback_but_moves_nobody(restless):
    early, late = restless.step(1.0), restless.step(2.0)
    restless.obey([offer(request) for request in late])
    assert len(restless.obey([offer(request, sweep="audit") for request in early])) == 40
    assert {request["previous_beam"] for request in restless.step(3.0)} == {None}


def test_repeated_answers_and_those_of_other_runs_give_no_feedback():
    fleet = fleet_of()
    answer, strange = offer(fleet.step(1.0)[0]), offer(fleet_of(run_id="other").step(1.0)[1])
    assert len(fleet.obey([answer, answer, strange])) == 1


def test_a_ue_whose_beam_does_not_weaken_asks_nothing(scenario_file):
    text = 'base = "paper"\nspeed_mps = [0, 0]\nhand_over = { drop_db = 15, weak_dbm = -200 }'
    fleet = BeamFleet(load_beam_scenario(scenario_file(text)), "run")
    assert [request for _ in range(20) for request in fleet.step(1.0)] == []


def test_trends_and_distance_follow_from_a_ues_own_requests(restless):
    sites = {site.name: (site.x_m, site.y_m) for site in restless.scenario.sites}
    changes = {"serving_rsrp_dbm": "rsrp_change_db", "distance_m": "distance_change_m"}
    changes |= {"x_m": "x_change_m", "y_m": "y_change_m"}
    for before, after in zip(restless.step(1.0), restless.step(2.0), strict=True):
        for value, change in changes.items():
            assert after[change] == pytest.approx(after[value] - before[value], abs=0.16)
        offset_m = np.subtract((after["x_m"], after["y_m"]), sites[after["site"]])
        assert after["distance_m"] == pytest.approx(np.hypot(*offset_m), abs=0.16)
        assert after["time_in_beam_s"] == 0.8


def test_ues_leave_a_failed_site_by_themselves(scenario_file):
    text = 'base = "paper"\nchanges = [{ at_s = 4, kind = "failure", site = "s0" }]'
    fleet = BeamFleet(load_beam_scenario(scenario_file(text)).with_overrides(ues=200), "run")
    before = [request for _ in range(9) for request in fleet.step(1.0)]
    assert fleet.take_changes() == []
    after = [request for _ in range(20) for request in fleet.step(2.0)]
    assert {r["ue"] for r in before if r["site"] == "s0"} & {r["ue"] for r in after}
    assert "s0" not in {request["site"] for request in after}
    assert [event.detail for event in fleet.take_changes()] == [{"description": "s0 fails"}] * 7


def test_ids_are_unique_across_steps_and_runs():
    fleets = [fleet_of(run_id=run_id) for run_id in ("a", "b")]
    ids = [request["id"] for fleet in fleets for _ in range(25) for request in fleet.step(1.0)]
    assert len(set(ids)) == len(ids) > 100


def test_a_seed_repeats_and_another_differs():
    first, again, other = (
        [fleet.obey([offer(r, sweep="audit") for r in fleet.step(1.0)]) for _ in range(5)]
        for fleet in (fleet_of(seed) for seed in (5, 5, 6))
    )
    assert first == again
    assert first != other


def test_a_recording_holds_what_sweeping_ues_report():
    fleet, feedback = fleet_of(), []
    while len(feedback) < 100:
        feedback += fleet.obey([offer(request, sweep="training") for request in fleet.step(1.0)])
    recording, requests = (
        record_beams(fleet.scenario, 100),
        [each["request"] for each in feedback[:100]],
    )
    for name in ("ue", "site", "serving_beam", "previous_beam"):
        assert getattr(recording, name) == [request[name] for request in requests]
    assert recording.features["cqi"].tolist() == [request["cqi"] for request in requests]
    levels = np.array([list(each["rsrp_dbm"].values()) for each in feedback[:100]], dtype=float)
    np.testing.assert_array_equal(recording.rsrp_dbm, levels)


def test_a_recording_that_cannot_be_made_is_refused(scenario_file, monkeypatch):
    monkeypatch.setattr("semiblind.producers.recording.MAX_SILENT_STEPS", 20)
    with pytest.raises(UserError, match="cannot record 1,000,000,000 rows"):
        record_beams(load_beam_scenario(), 10**9)
    text = 'base = "paper"\nues = 1\nradio.sensitivity_dbm = 0'
    with pytest.raises(UserError, match="no UE asked for candidates"):
        record_beams(load_beam_scenario(scenario_file(text)), 10)

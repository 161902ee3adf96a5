"""Each habit is seen in the messages, beside those of ideal UEs in the same world."""

import numpy as np
import pytest

from semiblind.contracts.beams import FEEDBACK, REQUEST
from semiblind.contracts.decoupling import REPORT
from semiblind.producers.beams.fleet import BeamFleet
from semiblind.producers.decoupling.fleet import DecouplingFleet
from semiblind.producers.recording import record_beams, record_decoupling
from semiblind.producers.scenario import load_beam_scenario, load_decoupling_scenario
from tests.producers.test_beam_fleet import offer, strongest
from tests.producers.test_decoupling_fleet import TWO_CLUSTERS, ask, purposes

PAPER = 'base = "paper"\n'
RESTLESS = PAPER + "hand_over.weak_dbm = 0\n"
OFFERED = ["s0/1", "s1/2", "s2/3"]


@pytest.fixture
def walkers(scenario_file):
    def make(habits="", world=PAPER):
        scenario = load_decoupling_scenario(scenario_file(f"{world}habits = {{ {habits} }}"))
        return DecouplingFleet(scenario, "run")

    return make


@pytest.fixture
def drivers(scenario_file):
    def make(habits="", world=RESTLESS):
        scenario = load_beam_scenario(scenario_file(f"{world}habits = {{ {habits} }}"))
        return BeamFleet(scenario, "run")

    return make


def after_audits(fleet):
    fleet.obey([ask(report, "audit") for report in fleet.step(1.0)])
    return [REPORT.validate_python(report) for report in fleet.step(2.0)]


def feedback_on(fleet, sweep="audit"):
    feedback = fleet.obey([offer(request, OFFERED, sweep) for request in fleet.step(1.0)])
    return [FEEDBACK.validate_python(each) for each in feedback]


def top(levels, count):
    return sorted((level for level in levels if level is not None), reverse=True)[:count]


def test_reports_name_the_strongest_aps_of_each_band(walkers):
    fleet = walkers("strongest = 2")
    reports = after_audits(fleet)
    for named, listed in zip(reports, after_audits(walkers()), strict=True):
        for band in ("sub6", "mmwave"):
            assert top(named[band]["rsrp_dbm"].values(), 9) == top(listed[band]["rsrp_dbm"], 2)
            for quantity, values in listed[band].items():
                expected = {ap: values[int(ap[-1])] for ap in named[band]["rsrp_dbm"]}
                assert named[band][quantity] == expected
        assert list(fleet.truth()[named["id"]]["k_db"].values()) == listed["mmwave"]["k_db"]
    assert any(r["sub6"]["rsrp_dbm"].keys() != r["mmwave"]["rsrp_dbm"].keys() for r in reports)


def test_an_ap_that_is_not_heard_is_not_named(walkers):
    reports = after_audits(walkers("strongest = 4", PAPER + "mmwave.sensitivity_dbm = -110\n"))
    heard = [report["mmwave"]["rsrp_dbm"] for report in reports]
    assert {} in heard
    assert min(level for levels in heard for level in levels.values()) >= -110


def test_reports_in_whole_db_with_no_k_and_no_position(walkers):
    plain = after_audits(walkers("whole_db = true, k_factor = false, position = false"))
    for report, ideal in zip(plain, after_audits(walkers()), strict=True):
        assert set(ideal) - set(report) == {"x_m", "y_m"}
        for band in ("sub6", "mmwave"):
            assert report[band] == {"rsrp_dbm": [round(v) for v in ideal[band]["rsrp_dbm"]]}


def test_a_late_ue_measures_mmwave_that_much_later(walkers):
    fleet = walkers("late_s = 2")
    seen = [after_audits(fleet), *(fleet.step(3.0) for _ in range(3))]
    assert [set(purposes(reports)) for reports in seen] == [{None}, {None}, {"audit"}, {None}]
    assert 5 < purposes(after_audits(walkers("late_s = 2, late_share = 0.7"))).count("audit") < 30


def test_an_ignored_request_is_never_made_up_for(walkers):
    fleet = walkers("ignored_share = 0.75")
    assert 5 < purposes(after_audits(fleet)).count("audit") < 25
    assert set(purposes(fleet.step(3.0))) == {None}


def test_ues_at_the_cell_edge_skip_their_audits(walkers):
    reports = after_audits(walkers("ignored_below_dbm = -90"))
    expected = ["audit" if max(r["sub6"]["rsrp_dbm"]) >= -90 else None for r in reports]
    assert purposes(reports) == expected
    assert set(expected) == {"audit", None}


def test_free_measurements_have_no_purpose(walkers):
    fleet = walkers("free_share = 0.5")
    free = [report for report in fleet.step(1.0) if "mmwave" in report]
    assert 15 < len(free) < 45
    assert all(r["mmwave"] == fleet.truth()[r["id"]] and "measured_for" not in r for r in free)


def test_a_ue_on_mmwave_reports_it_until_it_leaves(walkers):
    fleet = walkers("free_on_mmwave = true", PAPER + "ues = 4\n")
    reports = fleet.step(1.0)
    for classes in ([1, 2, 3, 4], [3, 1, 1, 3]):
        pairs = zip(reports, classes, strict=True)
        fleet.obey([ask(report, None) | {"decoupling_class": each} for report, each in pairs])
        reports = fleet.step(2.0)
        assert ["mmwave" in report for report in reports] == [each > 1 for each in classes]


def test_no_ue_reports_0_dbm_however_strong_the_ap(walkers):
    loud = PAPER + "mmwave = { power_dbm = 60, antennas = 4096, carrier_ghz = 0.5 }\n"
    reports = after_audits(walkers("whole_db = true", loud))
    assert max(max(report["mmwave"]["rsrp_dbm"]) for report in reports) == -1


def test_a_decoupling_recording_holds_what_such_ues_report(walkers):
    fleet = walkers("strongest = 1, position = false, free_share = 1", TWO_CLUSTERS)
    reports = [report for _ in range(3) for report in fleet.step(1.0)][:20]
    recording = record_decoupling(fleet.scenario, 20)
    assert recording.position_m is None
    assert recording.time_s.tolist() == [0] * 8 + [1] * 8 + [2] * 4
    for band in ("sub6", "mmwave"):
        levels = getattr(recording, band)
        assert levels.measured.all()
        for row, report in zip(levels.rsrp_dbm, reports, strict=True):
            named = {ap: v for ap, v in zip(levels.aps, row, strict=True) if not np.isnan(v)}
            assert named == report[band]["rsrp_dbm"]


@pytest.mark.parametrize(
    ("sweep", "reported"), [("audit", ("strongest", "all")), (None, ("offered", None))]
)
def test_feedback_holds_the_strongest_beams_and_says_so(drivers, sweep, reported):
    few, ideal = feedback_on(drivers("strongest = 2"), sweep), feedback_on(drivers(), sweep)
    for cut, whole in zip(few, ideal, strict=True):
        assert cut["rsrp_dbm"].items() <= whole["rsrp_dbm"].items()
        assert list(cut["rsrp_dbm"].values()) == top(whole["rsrp_dbm"].values(), 2)
        assert (cut["reported"], whole.get("reported")) == reported


@pytest.mark.parametrize("habit", ["strongest = 2", 'sweeps = "never"', 'sweeps = "always"'])
def test_an_old_client_keeps_quiet_about_what_it_left_out(drivers, habit):
    frank = feedback_on(drivers(habit))
    assert all(each.pop("reported") for each in frank)
    assert feedback_on(drivers(habit + ", says_reported = false")) == frank


@pytest.mark.parametrize(("sweeps", "in_training"), [("Training", 168), ("never", 3)])
def test_an_audit_measures_only_the_offered_beams(drivers, sweeps, in_training):
    fleet = drivers(f'sweeps = "{sweeps}"')
    assert {(*f["rsrp_dbm"], f["reported"]) for f in feedback_on(fleet)} == {(*OFFERED, "offered")}
    assert {len(each["rsrp_dbm"]) for each in feedback_on(fleet, "training")} == {in_training}


def test_beams_in_whole_db_with_no_position(drivers):
    plain = feedback_on(drivers("whole_db = true, position = false"))
    for each, ideal in zip(plain, feedback_on(drivers()), strict=True):
        request = each["request"]
        assert not [name for name in request if name.endswith(("_m", "_mps"))]
        assert request["serving_rsrp_dbm"] == each["rsrp_dbm"][request["serving_beam"]]
        assert request["rsrp_change_db"] % 1 == 0
        levels, fine = (np.array(list(f["rsrp_dbm"].values()), float) for f in (each, ideal))
        np.testing.assert_allclose(levels, fine, atol=0.51)
        assert np.nansum(levels % 1) == 0


def test_a_late_sweep_is_measured_where_the_ue_is_by_then(drivers):
    fleet = drivers("late_s = 4")
    asked = {request["ue"]: request for request in fleet.step(1.0)}
    then = {ue: fleet.truth(request["id"]) for ue, request in asked.items()}
    feedback = fleet.obey([offer(request, sweep="audit") for request in asked.values()])
    for _ in range(10):
        assert feedback == []
        now = {request["ue"]: fleet.truth(request["id"]) for request in fleet.step(2.0)}
        feedback = fleet.obey([])
    assert [each["request"] for each in feedback] == list(asked.values())
    late = {each["request"]["ue"]: each["rsrp_dbm"] for each in feedback}

    def gap_db(truth):
        gaps = [
            (truth[ue][strongest(late[ue])] or -128) - max(top(late[ue].values(), 1)) for ue in now
        ]
        return np.abs(gaps).mean()

    assert gap_db(now) < 3 < 6 < gap_db(then)


@pytest.mark.parametrize(("says_time", "time"), [("true", 7.0), ("false", None)])
def test_a_late_sweep_may_say_when_it_was_measured(drivers, says_time, time):
    fleet = drivers(f"late_s = 0.4, says_time = {says_time}")
    feedback_on(fleet)
    fleet.step(7.0)
    assert {each.get("time") for each in fleet.obey([])} == {time}


def test_an_ignored_sweep_gives_no_feedback(drivers):
    assert 2 < len(feedback_on(drivers("ignored_share = 0.75"))) < 20
    assert len(feedback_on(drivers("ignored_share = 1"), sweep=None)) == 40
    central = [f for f in feedback_on(drivers()) if f["request"]["serving_rsrp_dbm"] >= -75]
    assert 0 < len(central) < 40
    assert feedback_on(drivers("ignored_below_dbm = -75")) == central


def test_a_request_brings_recent_levels_which_are_not_the_answer(drivers):
    fleet, gaps_db = drivers("recent_levels = 3"), []
    for request, ideal in zip(fleet.step(1.0), drivers().step(1.0), strict=True):
        recent, truth = REQUEST.validate_python(request)["rsrp_dbm"], fleet.truth(ideal["id"])
        assert (request, len(recent)) == (ideal | {"rsrp_dbm": recent}, 3)
        gaps_db += [abs(level - truth[beam]) for beam, level in recent.items()]
    assert 0.5 < np.median(gaps_db) < 3


def test_a_beam_recording_holds_what_such_ues_report(drivers):
    fleet = drivers("strongest = 3, whole_db = true, position = false")
    feedback = feedback_on(fleet) + feedback_on(fleet)
    recording = record_beams(fleet.scenario, len(feedback))
    assert (recording.reported, set(recording.time_s)) == ("strongest", {0, 0.4})
    assert "x_m" not in recording.features
    for row, each in zip(recording.rsrp_dbm, feedback, strict=True):
        named = {beam: v for beam, v in zip(recording.beams, row, strict=True) if not np.isnan(v)}
        assert named == each["rsrp_dbm"]

"""Emulated UEs on which the answers take effect, and that stay only for short visits."""

from collections import Counter, defaultdict
from itertools import islice, pairwise

import numpy as np
import pytest

from semiblind.apps import BEAMS, DECOUPLING
from semiblind.contracts.beams import FEEDBACK, REQUEST
from semiblind.contracts.decoupling import REPORT
from semiblind.errors import UserError
from semiblind.producers.loop import Learners, play
from tests.producers.test_beam_fleet import offer, strongest
from tests.producers.test_decoupling_fleet import ask
from tests.producers.test_habits import OFFERED, feedback_on, top

ACT = "act = true"
BOTH = pytest.mark.parametrize("app", [DECOUPLING, BEAMS], ids=lambda app: app.name)


@pytest.fixture
def fleet_of(scenario_file):
    def make(app, *lines):
        return app.fleet(app.scenario(scenario_file("\n".join(['base = "paper"', *lines]))), "run")

    return make


def learners_of(app, **settings):
    chosen = app.settings(**settings)
    return Learners(app.contract, lambda scope: app.learner(scope, chosen), refit_every=200)


def decide(reports, decoupling_class, purpose=None):
    return [ask(report, purpose) | {"decoupling_class": decoupling_class} for report in reports]


@pytest.mark.parametrize("visits", ["", "visit_reports = [5, 60]"])
def test_a_ue_reports_the_band_that_the_learner_put_it_on_for_free(fleet_of, visits):
    fleet, learners = fleet_of(DECOUPLING, ACT, visits), learners_of(DECOUPLING)
    last, seen = {}, Counter()
    for step, (reports, decisions) in enumerate(islice(play(fleet, learners), 100)):
        for report, decision in zip(map(REPORT.validate_python, reports), decisions, strict=True):
            on_mmwave, asked = last.get(report["ue"], (False, None))
            assert (report["on_mmwave"], report.get("measured_for")) == (on_mmwave, asked)
            assert ("mmwave" in report) == bool(on_mmwave or asked)
            bands = decision["uplink"]["band"], decision["downlink"]["band"]
            last[report["ue"]] = "mmwave" in bands, decision["measure_next"]
            seen[on_mmwave, "mmwave" in report] += step >= 50
    assert learners["centre"].figures()["phase"] == "blind"
    assert seen[True, True] > 300
    assert seen[False, False] > 3 * seen[False, True] > 0


def test_a_decision_that_is_repeated_or_overtaken_does_not_change_the_band(fleet_of):
    fleet = fleet_of(DECOUPLING, ACT)
    early, late = fleet.step(1.0), fleet.step(2.0)
    fleet.obey(decide(early, 1) + decide(late, 3) + decide(early, 1))
    assert {report["on_mmwave"] for report in fleet.step(3.0)} == {True}


@pytest.mark.parametrize("late_s", [0, 1])
def test_a_new_visitor_is_on_sub6_and_owes_nothing_for_the_last(fleet_of, late_s):
    fleet = fleet_of(DECOUPLING, ACT, "visit_reports = 3", f"habits.late_s = {late_s}")
    first, second, third = (fleet.step(1.0) for _ in range(3))
    fleet.obey(decide(first, 3, "audit") + decide(second, 3, "probe"))
    reports = fleet.step(4.0)
    fleet.obey(decide(third, 3, "audit"))
    reports += fleet.step(5.0) + fleet.step(6.0)
    assert {(r["ue"][-2:], r["on_mmwave"], "mmwave" in r) for r in reports} == {
        ("#1", False, False)
    }


def test_a_ue_asks_at_every_step_and_moves_to_the_best_that_the_learner_had_it_measure(fleet_of):
    fleet = fleet_of(BEAMS, ACT, "visit_reports = [5, 60]", "radio.sensitivity_dbm = -300")
    learners = learners_of(BEAMS, trees=5, warmup_sweeps=50, max_candidates=3)
    last, gains_db, sources = {}, [], set()
    for requests, answers in islice(play(fleet, learners), 60):
        assert len(requests) == fleet.scenario.ues
        for request, answer in zip(map(REQUEST.validate_python, requests), answers, strict=True):
            serving, truth = request["serving_beam"], fleet.truth(request["id"])
            if request["ue"] in last:
                beam, levels = last[request["ue"]]
                assert serving == beam
                assert request["rsrp_dbm"].items() <= levels.items()
                assert top(request["rsrp_dbm"].values(), 99) == top(levels.values(), 9)
            else:
                assert (request["previous_beam"], request["time_in_beam_s"]) == (None, 0.4)
                assert "rsrp_dbm" not in request
            levels = (
                truth if answer["sweep"] else {b: truth[b] for b in [serving, *answer["beams"]]}
            )
            best = strongest(levels)
            gains_db.append(levels[best] - levels[serving])
            last[request["ue"]] = best if levels[best] > levels[serving] + 1 else serving, levels
            sources.add(answer["source"])
    assert "forest" in sources
    assert len(last) > 1.5 * fleet.scenario.ues
    assert np.histogram(gains_db, [0.1, 0.9, 1.1, 1.9])[0].min() > 10


def test_a_ue_that_has_lost_its_beam_searches_them_all_and_says_so(fleet_of):
    fleet = fleet_of(BEAMS, ACT, 'changes = [{ at_s = 0.8, kind = "failure", site = "s0" }]')
    on_failed_site = {request["ue"] for request in fleet.step(1.0) if request["site"] == "s0"}
    feedback = feedback_on(fleet, sweep=None)
    searches = [each for each in feedback if each.get("reported") == "all"]
    assert len(feedback) == fleet.scenario.ues
    assert {each["request"]["ue"] for each in searches} == on_failed_site != set()
    for each in searches:
        assert list(each["rsrp_dbm"]) == fleet.scenario.beams
        assert each["request"]["previous_beam"].startswith("s0/")


def test_an_answer_to_a_ue_that_has_left_gives_feedback_but_leaves_the_next_alone(fleet_of):
    fleet, unanswered = (fleet_of(BEAMS, ACT, "visit_reports = 2") for _ in range(2))
    first, *_ = [each.step(now) for now in (1.0, 2.0, 3.0) for each in (fleet, unanswered)]
    assert len(fleet.obey([offer(request, sweep="audit") for request in first])) == 40
    assert fleet.step(4.0) == unanswered.step(4.0)


@pytest.mark.parametrize(("visit_reports", "sweeps"), [(2, 0), (3, 40)])
def test_a_late_sweep_is_lost_when_its_ue_leaves(fleet_of, visit_reports, sweeps):
    fleet = fleet_of(BEAMS, ACT, f"visit_reports = {visit_reports}", "habits.late_s = 0.8")
    assert feedback_on(fleet) == []
    fleet.step(2.0)
    fleet.step(3.0)
    assert len(fleet.obey([])) == sweeps


@pytest.mark.parametrize("sweep", ["training", "audit", "probe"])
def test_every_kind_of_sweep_is_obeyed_and_said(fleet_of, sweep):
    fleet = fleet_of(BEAMS, ACT)
    feedback = feedback_on(fleet, sweep)
    assert {(len(f["rsrp_dbm"]), f["reported"], f["time"]) for f in feedback} == {(168, "all", 1.0)}


def test_a_ue_that_sweeps_only_in_training_answers_a_probe_with_the_offer(fleet_of):
    feedback = feedback_on(fleet_of(BEAMS, 'habits.sweeps = "training"'), "probe")
    assert {(*f["rsrp_dbm"], f["reported"]) for f in feedback} == {(*OFFERED, "offered")}


def test_only_the_levels_that_a_ue_reported_are_carried(fleet_of):
    fleet = fleet_of(BEAMS, ACT, "habits.strongest = 2")
    feedback = map(FEEDBACK.validate_python, feedback_on(fleet))
    for each, request in zip(feedback, fleet.step(2.0), strict=True):
        assert set(request["rsrp_dbm"]) == {each["request"]["serving_beam"], *each["rsrp_dbm"]}


@BOTH
def test_a_visit_has_as_many_reports_as_the_range_allows_and_its_name_never_returns(fleet_of, app):
    fleet, visits = fleet_of(app, "visit_reports = [2, 5]"), defaultdict(list)
    questions = [question for _ in range(60) for question in fleet.step(1.0)]
    for question in questions:
        ue, number = question["ue"].split("#")
        visits[ue].append(int(number))
    ended = [numbers.count(n) for numbers in visits.values() for n in range(numbers[-1])]
    assert set(ended) == {2, 3, 4, 5}
    assert {b - a for numbers in visits.values() for a, b in pairwise(numbers)} == {0, 1}
    assert len({question["id"] for question in questions}) == len(questions)


@BOTH
def test_visits_leave_the_routes_alone_and_a_recording_has_their_names(fleet_of, app):
    visiting, staying = fleet_of(app, ACT, "visit_reports = [2, 5]"), fleet_of(app, ACT)
    visitors, stayers = ([q for _ in range(9) for q in f.step(1.0)] for f in (visiting, staying))
    assert [(q["x_m"], q["y_m"]) for q in visitors] == [(q["x_m"], q["y_m"]) for q in stayers]
    assert app.record(visiting.scenario, 350).ue == [q["ue"] for q in visitors[:350]]
    assert visiting.scenario.with_overrides() == visiting.scenario


@BOTH
@pytest.mark.parametrize("typed", ["[60, 5]", "[0, 5]", '"5-60"', "[5]", "2.5", "true", "1e30"])
def test_a_faulty_range_of_visits_is_refused_with_an_example(fleet_of, app, typed):
    with pytest.raises(UserError, match=r"mine\.toml: visit_reports: .* such as \[5, 60\]$"):
        fleet_of(app, f"visit_reports = {typed}")


def test_hand_over_rules_that_acting_would_ignore_are_refused(fleet_of):
    with pytest.raises(UserError, match="hand_over has no effect with act = true"):
        fleet_of(BEAMS, ACT, "hand_over.hysteresis_db = 3")

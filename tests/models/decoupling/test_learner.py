import numpy as np
import pytest

from semiblind.models.decoupling.audits import DropAlarm
from semiblind.producers.loop import refit
from tests.models.decoupling.network import (
    accuracy,
    audited,
    blind,
    decide,
    events,
    new_learner,
    trained,
)
from tests.support.messages import dual_band_reports, report


@pytest.mark.parametrize(
    ("k_db", "rsrp_dbm", "expected"),
    [
        ([3.0, 1.0, None], [-115.0, -130.0, None], (1, ("sub6", 1), ("sub6", 1))),
        ([1.0, None, 3.1], [-120.0, None, -130.0], (2, ("mmwave", 2), ("sub6", 1))),
        ([1.0, None, 3.1], [-114.9, None, -130.0], (3, ("mmwave", 2), ("mmwave", 0))),
        ([1.0, None, 2.0], [-120.0, None, -110.0], (4, ("sub6", 1), ("mmwave", 2))),
        ([None] * 3, [None] * 3, (1, ("sub6", 1), ("sub6", 1))),
        (None, [-120.0, None, -104.0], (3, ("mmwave", 2), ("mmwave", 2))),
        (None, [-120.0, None, -110.0], (4, ("sub6", 1), ("mmwave", 2))),
    ],
)
def test_a_dual_band_report_is_decided_from_what_was_measured(k_db, rsrp_dbm, expected):
    sub6 = {"k_db": [30.0, 2.0, None], "rsrp_dbm": [-100.0, -90.0, None]}
    [decision] = decide(
        new_learner(), [report(sub6=sub6, mmwave={"k_db": k_db, "rsrp_dbm": rsrp_dbm})]
    )
    links = [tuple(decision[link].values()) for link in ("uplink", "downlink")]
    assert (decision["decoupling_class"], *links) == expected
    assert decision["source"] == "measured"


def test_before_there_is_a_model_thresholds_answer_and_accuracy_is_unknown():
    learner = new_learner()
    heard, silent = decide(learner, [report(), report(sub6={"rsrp_dbm": [None] * 3})])
    assert (heard["source"], heard["predicted_class"], heard["model_version"]) == (
        "thresholds",
        None,
        0,
    )
    assert heard["measure_next"] == "training"
    assert silent["uplink"] == silent["downlink"] == {"band": "sub6", "ap": None}
    assert learner.figures()["accuracy"] is None


def test_the_window_closes_at_350_samples_and_the_svm_takes_over():
    learner, reports = new_learner(hysteresis_db=0), dual_band_reports(1350)
    decide(learner, reports[:349])
    assert learner.next_fit() is None
    decide(learner, reports[349:350])
    refit(learner)
    assert events(learner) == ["window_closed", "model_promoted"]
    truth = [
        decision["decoupling_class"]
        for decision in decide(new_learner(hysteresis_db=0), reports[350:])
    ]
    decisions = decide(learner, blind(reports[350:]))
    assert {(d["source"], d["model_version"]) for d in decisions} == {("svm", 1)}
    assert np.mean([d["decoupling_class"] for d in decisions] == np.array(truth)) > 0.95


def test_it_learns_from_rsrp_alone():
    reports = dual_band_reports(900)
    for each in reports:
        del each["sub6"]["k_db"], each["mmwave"]["k_db"]
    learner = new_learner(audit_share=0.1)
    decide(learner, reports[:350])
    refit(learner)
    decisions = audited(learner, reports[350:])
    assert {(d["model_version"], d["predicted_class"]) for d in decisions} == {
        (1, 1),
        (1, 3),
        (1, 4),
    }
    assert learner.figures()["accuracy"] > 0.9


def test_only_audits_are_scored_and_on_the_answer_given_before_learning():
    learner = trained(wrong_switch_cost=30, hysteresis_db=0, audit_share=0)
    decide(learner, dual_band_reports(100, seed=1, measured_for="probe"))
    assert learner.figures()["labels"] == 0
    decisions = audited(learner, dual_band_reports(150, seed=2))
    right = [d["predicted_class"] == d["decoupling_class"] for d in decisions]
    assert 100 < sum(right) < 150
    assert (learner.figures()["labels"], learner.figures()["accuracy"]) == (150, np.mean(right))


def test_the_paper_profile_never_measures_or_fits_again():
    learner = trained(profile="paper")
    assert {d["measure_next"] for d in decide(learner, blind(dual_band_reports(2000)))} == {None}
    decide(learner, dual_band_reports(50, seed=3))
    assert learner.next_fit() is None
    assert learner.figures()["accuracy"] is None


@pytest.mark.parametrize("share", [0.6, 0.9, 0.99])
def test_chance_alone_raises_no_alarm(share):
    alarm = DropAlarm()
    for correct in (np.random.default_rng(0).random(100_000) < share).tolist():
        alarm.add(correct)
        assert not alarm.raised


def test_a_fit_from_before_a_reopening_is_not_adopted():
    learner = new_learner()
    decide(learner, dual_band_reports(350))
    fit = learner.next_fit()
    learner.reopen("the test asked")
    learner.adopt(fit, fit.run())
    assert learner.models() == {}


def test_memory_answers_from_the_end_of_the_window_until_the_first_fit():
    learner = new_learner()
    decide(learner, dual_band_reports(350))
    assert accuracy(learner, dual_band_reports(300, seed=1)) > 0.9
    assert (learner.figures()["source"], learner.version) == ("memory", 0)


def test_asks_stay_within_the_budget_and_use_it_however_unsure_the_learner_is():
    learner = trained()
    unsure = {"rsrp_dbm": [-99.0] * 3, "k_db": [9.0] * 3}
    decisions = decide(learner, [report(ue=f"u{n}", sub6=unsure) for n in range(20_000)])
    asks = [decision["measure_next"] for decision in decisions]
    assert (
        0.09 < 1 - asks.count(None) / len(asks) == pytest.approx(learner.figures()["asked_share"])
    )
    assert learner.figures()["asked_share"] <= 0.10
    assert asks.count("audit") == learner.figures()["audits_asked"] == pytest.approx(400, abs=60)


def test_stale_reports_are_answered_and_marked_but_ask_for_nothing():
    for learner in (new_learner(), trained(audit_share=1, mmwave_budget=1)):
        [stale], [fresh] = decide(learner, [report()], stale=True), decide(learner, [report()])
        assert (stale["stale"], stale["measure_next"]) == (True, None)
        assert fresh["stale"] is False
        assert fresh["measure_next"]


def test_free_measurements_are_learned_from_but_cost_nothing():
    learner = trained()
    decisions = decide(learner, dual_band_reports(3000, seed=1))
    figures = learner.figures()
    assert (figures["audits_received"], figures["mmwave_share"], figures["gaps_per_100"]) == (
        0,
        1,
        0,
    )
    assert "probe" not in {decision["measure_next"] for decision in decisions}
    assert figures["asked_share"] <= 0.02
    assert len(learner.rings["samples"]) == 350
    assert learner.next_fit() is not None


def test_a_rival_answers_while_it_is_clearly_better():
    learner = trained()
    poor = learner.models()["model"] | {"classes": np.array([2]), "intercept": np.zeros(0)}
    learner.install(poor | {"dual": poor["dual"][:, :0]})
    audited(learner, dual_band_reports(40, seed=1))
    [decision] = decide(learner, blind(dual_band_reports(1, seed=2)))
    figures = learner.figures()
    assert decision["source"] == figures["source"] == "thresholds"
    assert figures["rivals"]["thresholds"] == 1 > figures["rivals"]["last_class"]
    assert "source_changed" in events(learner)


def test_the_last_class_answers_where_only_it_knows():
    learner = trained()
    poor = learner.models()["model"] | {"classes": np.array([2]), "intercept": np.zeros(0)}
    learner.install(poor | {"dual": poor["dual"][:, :0]})
    levels = {"weak": -130.0, "strong": -90.0}
    for _ in range(20):
        for ue, level in levels.items():
            audited(learner, [report(ue=ue, mmwave={"rsrp_dbm": [level] * 3})])
    decisions = decide(learner, [report(ue=ue) for ue in levels])
    assert [(d["source"], d["predicted_class"]) for d in decisions] == [
        ("last_class", 1),
        ("last_class", 3),
    ]


def test_a_real_drop_reopens_the_window():
    learner = trained()
    audited(learner, dual_band_reports(200, seed=1))
    assert learner.figures()["phase"] == "blind"
    changed = zip(
        *(dual_band_reports(60, seed=n, measured_for="audit") for n in (2, 3)), strict=True
    )
    audited(learner, [each | {"mmwave": other["mmwave"]} for each, other in changed])
    assert events(learner).count("window_reopened") == 1
    assert decide(learner, [report()])[0]["measure_next"] == "training"


def test_the_snapshot_counts_what_a_consumer_sees():
    learner = new_learner(training_samples=50, hysteresis_db=0)
    decisions = decide(learner, dual_band_reports(50)) + audited(
        learner, dual_band_reports(150, seed=1)
    )
    classes = [decision["decoupling_class"] for decision in decisions]
    pairs = [(d["decoupling_class"], d["predicted_class"]) for d in decisions[50:]]
    moved = [true in link for true, said in pairs for link in ((2, 3), (3, 4)) if said in link]
    figures = learner.figures()
    assert figures["class_counts"] == {str(n): classes.count(n) for n in (1, 2, 3, 4)}
    assert figures["switches_per_100"] == pytest.approx(100 * np.mean(np.diff(classes) != 0), 0.01)
    assert figures["wrong_switch_rate"] == pytest.approx(1 - np.mean(moved))
    changes = np.flatnonzero(np.diff(classes))
    assert figures["ping_pongs_per_100"] == pytest.approx(100 * (np.diff(changes) <= 5).sum() / 199)
    for true, row in figures["confusion"].items():
        assert row == {said: pairs.count((int(true), int(said))) for said in row}


def test_new_ues_do_not_make_it_grow():
    learner = trained(max_samples=400, max_ues=100)
    for seed in range(4):
        reports = dual_band_reports(1000, seed=seed, measured_for="audit")
        decide(learner, [each | {"ue": each["id"]} for each in reports[:50] + blind(reports[50:])])
    assert len(learner.counters()) < 2500
    assert learner.figures()["samples"] == 400
    assert len(learner._decider.tracker._state.ues) == 100

import numpy as np
import pytest

from semiblind.evaluation.loop import refit
from semiblind.models.decoupling.audits import DropAlarm
from semiblind.models.decoupling.learner import DecouplingLearner
from semiblind.models.decoupling.settings import DecouplingSettings
from tests.support.messages import dual_band_reports, report


def new_learner(**settings):
    return DecouplingLearner("centre", DecouplingSettings(**settings))


def decide(learner, reports):
    outcome = learner.answer(reports, now=2.0)
    assert not outcome.refused
    return outcome.answers


def blind(reports):
    return [{key: value for key, value in each.items() if key != "mmwave"} for each in reports]


def trained(**settings):
    learner = new_learner(**settings)
    decide(learner, dual_band_reports(350))
    refit(learner)
    return learner


def events(learner):
    return [happening.event for happening in learner.take_happenings()]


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
    learner, reports = new_learner(), dual_band_reports(1350)
    decide(learner, reports[:349])
    assert learner.next_fit() is None
    decide(learner, reports[349:350])
    refit(learner)
    assert events(learner) == ["window_closed", "model_promoted"]
    truth = [decision["decoupling_class"] for decision in decide(new_learner(), reports[350:])]
    decisions = decide(learner, blind(reports[350:]))
    assert {(d["source"], d["model_version"]) for d in decisions} == {("svm", 1)}
    assert np.mean([d["decoupling_class"] for d in decisions] == np.array(truth)) > 0.8


def test_it_learns_from_rsrp_alone():
    reports = dual_band_reports(900)
    for each in reports:
        del each["sub6"]["k_db"], each["mmwave"]["k_db"]
    learner = new_learner(audit_share=0.1)
    decide(learner, reports[:350])
    refit(learner)
    decisions = decide(learner, [each | {"measured_for": "audit"} for each in reports[350:]])
    assert {(d["model_version"], d["predicted_class"]) for d in decisions} == {
        (1, 1),
        (1, 3),
        (1, 4),
    }
    assert learner.figures()["accuracy"] > 0.9


def test_a_window_of_one_class_leaves_the_thresholds_answering_until_another_is_seen():
    learner, reports = new_learner(), dual_band_reports(400)
    silent = {"rsrp_dbm": [None] * 3}
    decide(learner, [each | {"mmwave": silent} for each in reports[:350]])
    assert learner.next_fit() is None
    decisions = decide(learner, blind(reports[350:]))
    assert {decision["source"] for decision in decisions} == {"thresholds"}
    assert "probe" in {decision["measure_next"] for decision in decisions}
    decide(learner, reports[350:])
    assert learner.next_fit() is not None


def test_only_audits_are_scored_and_on_the_answer_given_before_learning():
    learner = trained()
    decide(learner, dual_band_reports(100, seed=1, measured_for="probe"))
    assert learner.figures()["labels"] == 0
    decisions = decide(learner, dual_band_reports(150, seed=2, measured_for="audit"))
    right = [d["predicted_class"] == d["decoupling_class"] for d in decisions]
    assert 0 < sum(right) < 150
    assert (learner.figures()["labels"], learner.figures()["accuracy"]) == (150, np.mean(right))


def test_asks_stay_within_the_budget_however_unsure_the_svm_is():
    learner = trained()
    far = [
        report(ue=f"u{n}", sub6={"rsrp_dbm": [-20.0] * 3, "k_db": [90.0] * 3})
        for n in range(20_000)
    ]
    asks = [decision["measure_next"] for decision in decide(learner, far)]
    assert 0.09 < 1 - asks.count(None) / len(asks) <= 0.10
    assert asks.count("audit") / len(asks) == pytest.approx(0.02, abs=0.004)


def test_the_paper_profile_never_measures_or_fits_again():
    learner = trained(profile="paper")
    assert {d["measure_next"] for d in decide(learner, blind(dual_band_reports(2000)))} == {None}
    decide(learner, dual_band_reports(50, seed=3))
    assert learner.next_fit() is None
    assert learner.figures()["accuracy"] is None


def test_thresholds_answer_while_they_are_clearly_better():
    learner = trained(svm_gamma=50.0)
    decide(learner, dual_band_reports(100, seed=1, measured_for="audit"))
    [decision] = decide(learner, blind(dual_band_reports(1, seed=2)))
    assert decision["source"] == learner.figures()["source"] == "thresholds"
    assert "source_changed" in events(learner)


def test_a_real_drop_reopens_the_window():
    learner = trained()
    for each in dual_band_reports(200, seed=1, measured_for="audit"):
        decide(learner, [each])
    assert learner.figures()["phase"] == "blind"
    for each in dual_band_reports(40, seed=2, measured_for="audit"):
        decide(learner, [each | {"mmwave": {"rsrp_dbm": [None] * 3}}])
    assert events(learner).count("window_reopened") == 1
    assert decide(learner, [report()])[0]["measure_next"] == "training"


@pytest.mark.parametrize("accuracy", [0.6, 0.9, 0.99])
def test_chance_alone_raises_no_alarm(accuracy):
    alarm = DropAlarm()
    for correct in (np.random.default_rng(0).random(100_000) < accuracy).tolist():
        alarm.add(correct)
        assert not alarm.raised


def test_a_malformed_first_report_does_not_fix_the_number_of_aps():
    learner = new_learner()
    decide(learner, [*dual_band_reports(1, aps=2), *dual_band_reports(350)])
    refit(learner)
    outcome = learner.answer([report(), report(sub6={"rsrp_dbm": [-90.0]}), report()], now=2.0)
    assert [decision["source"] for decision in outcome.answers] == ["svm", "svm"]
    assert outcome.refused == {1: "the report has 1 APs but cluster 'centre' has 3"}


def test_a_fit_from_before_a_reopening_is_not_adopted():
    learner = new_learner()
    decide(learner, dual_band_reports(350))
    fit = learner.next_fit()
    learner.reopen("the test asked")
    learner.adopt(fit, fit.run())
    assert learner.models() == {}


def test_new_ues_do_not_make_it_grow():
    learner, sizes = trained(max_samples=400), []
    for seed in range(8):
        for start in range(0, 4000, 500):
            reports = dual_band_reports(500, seed=seed, measured_for="audit")
            batch = reports[:20] + blind(reports[20:])
            decide(learner, [each | {"ue": f"{seed}-{start + n}"} for n, each in enumerate(batch)])
        sizes.append(len(learner.counters()))
    assert sizes[-1] < 1.1 * sizes[2]
    assert learner.figures()["samples"] == 400
    assert len(learner._probed) < 1100

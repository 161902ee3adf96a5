"""Clients as careless as real ones. The emulator knows the truth that they keep from us."""

import pytest

from tests.models.decoupling.network import audited, blind, decide, emulate, trained
from tests.support.messages import dual_band_reports


@pytest.mark.parametrize(
    ("habits", "least"),
    [
        ({}, 0.93),
        ({"whole_db": True, "position": False}, 0.92),
        ({"k_factor": False}, 0.85),
        ({"strongest": 2}, 0.92),
        ({"late_s": 3.0}, 0.92),
        ({"late_s": 5.0, "late_share": 0.2}, 0.92),
        ({"free_on_mmwave": True}, 0.94),
    ],
    ids=str,
)
def test_the_published_interval_holds_the_truth(habits, least):
    learner, decisions = emulate(**habits)
    figures = learner.figures()
    low, high = figures["accuracy_interval"]
    assert least < decisions.right.mean()
    assert low < decisions.right.mean() < high < low + 0.12
    assert decisions.right.mean() > max(figures["rivals"].values())
    assert figures["asked_share"] <= 0.10
    assert figures["audits_received"] > 0.85 * figures["audits_asked"]


@pytest.mark.parametrize(
    "habits", [{"ignored_below_dbm": -100.0}, {"ignored_share": 0.3}, {"late_s": 30.0}], ids=str
)
def test_skipped_audits_withhold_every_figure_that_rests_on_audits(habits):
    figures = emulate(**habits)[0].figures()
    assert "skipped" in figures["withheld"]
    assert figures["audits_received"] < 0.9 * figures["audits_asked"]
    for name in ("accuracy", "baseline_accuracy", "wrong_switch_rate", "success_rate"):
        assert figures[name] is None
    assert set(figures["rivals"].values()) == set(figures["recall"].values()) == {None}


def test_a_client_that_labels_a_report_as_an_audit_without_measuring_has_skipped_it():
    learner = trained(audit_share=0.1)
    audited(learner, dual_band_reports(20, seed=1))
    assert learner.figures()["accuracy"]
    decide(learner, blind(dual_band_reports(300, seed=2, measured_for="audit")))
    assert learner.figures()["accuracy"] is None


def test_audits_that_wait_behind_a_backlog_count_once_they_come():
    learner = trained(audit_share=0.1)
    asks = [d["measure_next"] for d in decide(learner, blind(dual_band_reports(300, seed=1)))]
    decide(learner, dual_band_reports(asks.count("audit"), seed=2, measured_for="audit"), now=3.0)
    assert learner.figures()["accuracy"] > 0.8

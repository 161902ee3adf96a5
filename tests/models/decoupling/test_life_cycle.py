"""Trials, imports, new limits and stored format 1."""

import numpy as np
import pytest

from semiblind.producers.loop import refit
from semiblind.stream_apps.state.npz import model_for, pack_model
from tests.models.decoupling.network import (
    accuracy,
    audited,
    blind,
    decide,
    events,
    new_learner,
    restarted,
    trained,
)
from tests.support.messages import dual_band_reports

SILENT = {"mmwave": {"rsrp_dbm": [None] * 3}}
UNSEEN = dual_band_reports(500, seed=99)


def probes(count, seed):
    return dual_band_reports(count, seed=seed, measured_for="probe")


def retrained(window, later):
    learner = trained()
    learner.reopen("the test asked")
    audited(learner, window)
    assert learner.next_fit() is None
    decide(learner, later)
    events(learner)
    return learner


def test_a_refit_is_tried_on_samples_that_neither_model_has_seen():
    learner = trained()
    decide(learner, probes(19, 1))
    assert learner.next_fit() is None
    decide(learner, probes(16, 2))
    events(learner)
    assert refit(learner)
    [(event, version, trial)] = learner.take_happenings()
    assert (event, version) == ("model_promoted", 2)
    assert (trial["samples"], trial["training_samples"]) == (20, 365)


@pytest.mark.parametrize("one_place", [True, False])
def test_a_window_of_one_class_does_not_replace_a_good_model(one_place):
    window, later = [each | SILENT for each in dual_band_reports(350, seed=1)], probes(60, 2)
    if one_place:
        weak = {"sub6": {"rsrp_dbm": [-125.0] * 3, "k_db": [-15.0] * 3}} | SILENT
        window, later = ([each | weak for each in part] for part in (window, later))
    learner = retrained(window, later)
    assert refit(learner)
    assert "model_rejected" in events(learner)
    assert learner.version == 1
    for seed in (3, 4):
        decide(learner, probes(60, seed))
        refit(learner)
    assert learner.version > 1
    assert accuracy(learner, UNSEEN) > 0.9


def test_a_window_from_a_changed_world_replaces_the_model_and_its_audits():
    def swapped(reports):
        return [
            each | {"mmwave": each["mmwave"] | {"k_db": [-k for k in each["sub6"]["k_db"]]}}
            for each in reports
        ]

    learner = retrained(swapped(dual_band_reports(350, seed=1)), swapped(probes(60, 2)))
    assert learner.figures()["labels"] == 200
    assert refit(learner)
    assert (learner.version, learner.figures()["labels"]) == (2, 0)
    assert accuracy(learner, swapped(UNSEEN)) > 0.7 > accuracy(trained(), swapped(UNSEEN))


def test_a_pinned_model_stays_though_another_is_on_trial():
    learner = trained()
    decide(learner, probes(35, 1))
    fit, learner.pinned = learner.next_fit(), True
    learner.adopt(fit, fit.run())
    decide(learner, probes(100, 2))
    assert (learner.version, learner.next_fit()) == (1, None)


def test_an_imported_model_starts_blind_and_is_judged_from_its_import_on():
    file, learner = pack_model(trained().models()["model"]), new_learner()
    audited(learner, dual_band_reports(30, seed=1))
    learner.install(model_for(learner, file))
    figures = learner.figures()
    assert (figures["phase"], figures["source"], figures["accuracy"]) == ("blind", "svm", None)
    assert accuracy(learner, UNSEEN) > 0.9


def test_a_model_file_has_its_limits_aps_and_date_and_is_refused_under_other_limits():
    model = trained().models()["model"]
    assert model["limits"].tolist() == [3, -105, -115]
    assert (model["aps"].tolist(), model["made_at"]) == (["0", "1", "2"], 2.0)
    with pytest.raises(ValueError, match=r"--downlink-rsrp-dbm -115, .* --downlink-rsrp-dbm -110"):
        new_learner(downlink_rsrp_dbm=-110).install(model)


@pytest.mark.parametrize("profile", ["default", "paper"])
def test_a_new_limit_relabels_refits_and_resets_the_audits(profile):
    before = trained(profile=profile)
    audited(before, dual_band_reports(50, seed=1))
    learner = restarted(before, profile=profile, downlink_rsrp_dbm=-110)
    assert learner.figures()["labels"] == 0
    assert accuracy(learner, UNSEEN, -110) > 0.9
    assert refit(learner)
    assert events(learner) == ["limits_changed", "model_promoted"]
    assert accuracy(learner, UNSEEN, -110) > 0.75 > accuracy(learner, UNSEEN, -115)


def test_a_cluster_that_leaves_the_papers_profile_is_fitted_again():
    learner = restarted(trained(profile="paper"))
    decide(learner, probes(20, 1))
    assert refit(learner)


def test_classes_alone_cannot_be_relabelled_so_a_new_limit_reopens_the_window():
    learner = new_learner()
    for each, measured in zip(blind(UNSEEN), decide(new_learner(), UNSEEN), strict=True):
        taught = each | {"decoupling_class": measured["decoupling_class"]}
        [decision] = learner.answer([taught], 2.0).answers
    refit(learner)
    assert decision["expected_rsrp_dbm"] is None
    assert events(restarted(learner)) == []
    again = restarted(learner, downlink_rsrp_dbm=-110)
    assert events(again) == ["limits_changed", "window_reopened"]
    assert decide(again, blind(UNSEEN[:1]))[0]["source"] != "svm"


def test_a_format_1_model_answers_as_it_did_until_a_clearly_better_one_comes():
    paper = trained(profile="paper")
    model = paper.models()["model"]
    old = {name: model[name] for name in ("gamma", "classes", "dual", "intercept")}
    for name in ("floor", "mean", "weight", "support"):
        old[name] = np.delete(model[name], [3, 7], axis=-1)
    learner = new_learner()
    learner.install(learner.upgraded_model(old))
    answers = [
        [d["predicted_class"] for d in decide(each, blind(UNSEEN))] for each in (paper, learner)
    ]
    assert answers[0] == answers[1]
    for seed in range(8):
        decide(learner, probes(100, seed))
        refit(learner)
    assert "classes" not in learner.models()["model"]
    with pytest.raises(ValueError, match="not a decoupling SVM"):
        learner.upgraded_model({"leaves": np.zeros(3)})

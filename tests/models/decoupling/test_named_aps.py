import numpy as np
import pytest
from pydantic import ValidationError
from pydantic_core import to_json

from semiblind.contracts.decoupling import REPORT
from semiblind.contracts.limits import MAX_APS
from semiblind.producers.loop import refit
from tests.models.decoupling.network import (
    accuracy,
    audited,
    blind,
    decide,
    emulate,
    events,
    new_learner,
    trained,
)
from tests.support.messages import dual_band_reports, report


def named(reports, sub6="abc", mmwave=None):
    names = {"sub6": sub6, "mmwave": mmwave or sub6}
    return [
        each
        | {
            band: {key: dict(zip(own, row, strict=True)) for key, row in each[band].items()}
            for band, own in names.items()
        }
        for each in reports
    ]


@pytest.mark.parametrize("many_aps", [False, True])
def test_the_four_strongest_by_name_score_within_two_points_of_full_lists(many_aps):
    full = emulate(many_aps=many_aps)[1]
    learner, few = emulate(many_aps=many_aps, strongest=4)
    assert few.right.mean() > full.right.mean() - 0.02
    assert few.measure_next.notna().mean() < 0.11
    assert all(isinstance(link["ap"], str) for link in few.downlink)
    assert learner.figures()["phase"] == "blind"


def test_names_and_lists_get_the_same_decisions():
    reports, learners = dual_band_reports(500), [new_learner(), new_learner()]
    decisions = []
    for learner, own in zip(learners, [reports, named(reports)], strict=True):
        decide(learner, own[:350])
        refit(learner)
        decisions.append(decide(learner, blind(own[350:])))
    for by_list, by_name in zip(*decisions, strict=True):
        links = {
            way: by_list[way] | {"ap": "abc"[by_list[way]["ap"]]} for way in ("uplink", "downlink")
        }
        assert by_name == by_list | links


def test_a_28_ghz_link_is_never_advised_an_ap_that_has_only_2_6_ghz():
    learner = new_learner()
    decide(learner, named(dual_band_reports(350), "abc", "xyz"))
    refit(learner)
    reports = named(dual_band_reports(200, seed=1, measured_for="audit"), "abc", "xyz")
    links = [d[way] for d in decide(learner, blind(reports)) for way in ("uplink", "downlink")]
    assert {link["ap"] for link in links if link["band"] == "mmwave"} == set("xyz")
    assert {link["ap"] for link in links if link["band"] == "sub6"} == set("abc")
    audited(learner, reports)
    assert learner.figures()["downlink_ap_best"] == 1


def test_aps_come_and_go_with_no_refusal_and_no_new_window():
    learner = new_learner(max_samples=400, mmwave_budget=1, audit_share=1)
    decide(learner, named(dual_band_reports(350)))
    refit(learner)
    assert accuracy(learner, named(dual_band_reports(200, seed=1), "bcd")) > 0.9
    # After those strangers, this one UE counts as too busy for the first 450 reports.
    for seed in range(20):
        decide(learner, named(dual_band_reports(50, seed=seed, measured_for="probe"), "bcd"))
        refit(learner)
    happenings = learner.take_happenings()
    assert [h.detail for h in happenings if h.event == "aps_added"] == [{"aps": ["d"]}]
    assert "window_reopened" not in [h.event for h in happenings]
    assert learner.models()["model"]["aps"].tolist() == ["b", "c", "d"]


def test_a_model_keeps_to_its_limit_however_many_names_come():
    learner = new_learner()
    for each in dual_band_reports(350):
        decide(learner, named([each], [each["id"] + name for name in "abc"]))
    refit(learner)
    assert len(learner.models()["model"]["aps"]) == MAX_APS
    assert accuracy(learner, named(dual_band_reports(200, seed=1))) > 0.9


def test_lists_of_changing_length_get_answers_and_one_event():
    learner = trained()
    events(learner)
    for seed, aps in enumerate(np.random.default_rng(0).integers(1, 6, 300).tolist()):
        decide(learner, dual_band_reports(3, aps=aps, seed=seed, measured_for="probe"))
    [happening] = learner.take_happenings()
    assert happening.event == "lists_vary"
    assert "by name" in happening.detail["reason"]


@pytest.mark.parametrize("band", ["sub6", "mmwave"])
@pytest.mark.parametrize("rsrp_dbm", [[-90, 16, -80], {"pci-1": 0}])
def test_an_rsrp_of_0_dbm_or_more_is_refused_with_the_conversion(band, rsrp_dbm):
    with pytest.raises(ValidationError, match="index - 156"):
        REPORT.validate_json(to_json(report(**{band: {"rsrp_dbm": rsrp_dbm}})))


def test_a_band_cannot_mix_names_and_positions():
    with pytest.raises(ValidationError, match="both lists or both objects"):
        REPORT.validate_json(to_json(report(sub6={"rsrp_dbm": {"a": -90}, "k_db": [3]})))

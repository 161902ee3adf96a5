"""A site that may have lost a UE asks for a sweep at once, within a budget."""

import numpy as np
import pytest

import semiblind

QUIET = {"warmup_sweeps": 20, "sweep_share": 0.0, "max_candidates": 2, "trees": 3}
HOME = {"s/1": -85.0, "s/2": -90.0, "s/3": -95.0}


def exchange(learner, levels, serving="s/0", dbm=-80.0, obeys=True):
    """The answer to one request, after a UE that hears `levels` has done as it was told."""
    answer = learner.ask(site="s", ue="u", serving_beam=serving, serving_rsrp_dbm=dbm, time=0)
    if answer["sweep"] and obeys:
        learner.feed_back(answer, levels, "all")
    else:
        learner.feed_back(answer, {beam: levels.get(beam) for beam in answer["beams"]}, "offered")
    return answer


def settled(**settings):
    learner = semiblind.Learner("beams", **QUIET | settings)
    for _ in range(40):
        exchange(learner, HOME)
    return learner


def ride(learner, requests, stay):
    """A train meets new cells every `stay` requests. Returns (sweep, hit) for each."""
    for row in range(requests):
        stop = 10 + 3 * (row // stay)
        levels = {f"s/{stop + 1}": -85.0, f"s/{stop + 2}": -95.0}
        answer = exchange(learner, levels, f"s/{stop}")
        yield answer["sweep"], f"s/{stop + 1}" in answer["beams"]


def test_no_probe_is_asked_for_while_all_is_well():
    learner = settled()
    assert {exchange(learner, HOME)["sweep"] for _ in range(300)} == {None}


def test_a_ue_that_hears_nothing_offered_sweeps_next_and_is_found():
    learner, elsewhere = settled(), {"s/8": -85.0}
    answers = [exchange(learner, elsewhere) for _ in range(3)]
    assert [answer["sweep"] for answer in answers] == [None, "probe", None]
    assert "s/8" in answers[2]["beams"]


@pytest.mark.parametrize("change", [{"dbm": -105.0}, {"serving": "s/77"}])
def test_a_collapse_or_a_new_serving_cell_is_probed_at_once(change):
    assert exchange(settled(), HOME, **change)["sweep"] == "probe"


@pytest.mark.parametrize(("step_db", "probes"), [(0.5, 0), (5.0, 1)])
def test_a_fall_over_several_requests_is_a_collapse_unless_it_is_slow(step_db, probes):
    learner = settled()
    levels_dbm = np.arange(-80, -110, -step_db)
    assert [exchange(learner, HOME, dbm=dbm)["sweep"] for dbm in levels_dbm].count(
        "probe"
    ) == probes


def test_probes_keep_a_train_in_sight():
    def hit_rate(**settings):
        return np.mean([hit for _, hit in ride(settled(**settings), 400, stay=20)])

    assert hit_rate() > 0.9
    assert hit_rate(probe_share=0) < 0.1


@pytest.mark.parametrize("share", [0.02, 0.1])
def test_probes_stay_within_their_budget_and_count_as_measuring(share):
    learner = settled(probe_share=share)
    probes = [sweep for sweep, _ in ride(learner, 1000, stay=2)].count("probe")
    assert 0.8 * share * 1000 < probes <= share * 1040 + 10
    assert learner.figures("s")["asked_share"] == pytest.approx(probes / 1020, abs=0.002)


def test_beams_measured_counts_what_a_probe_measured():
    learner = settled()
    exchange(learner, {f"s/{beam}": -90.0 - beam for beam in range(1, 24)}, dbm=-105.0)
    assert learner.figures("s")["beams_measured"] == (20 * 2 + 23) / 21


def test_probes_do_not_bias_the_audits():
    learner = settled(sweep_share=0.3, probe_share=0.3, accuracy_window=1000)
    sweeps, hits = map(np.array, zip(*ride(learner, 1500, stay=4), strict=True))
    low, high = learner.figures("s")["accuracy_interval"]
    assert hits[sweeps == "probe"].mean() < 0.1
    assert low < hits.mean() < high < low + 0.1


def test_a_ue_that_ignores_probes_is_not_asked_in_every_request():
    learner = settled()
    sweeps = [exchange(learner, {}, obeys=False)["sweep"] for _ in range(100)]
    assert 1 <= sweeps.count("probe") <= 6


def test_a_lost_ue_is_probed_even_where_such_probes_mostly_find_nothing():
    learner = settled(probe_share=0.5)
    for _ in range(30):
        assert [exchange(learner, {})["sweep"] for _ in range(2)] == [None, "probe"]
        for _ in range(5):
            exchange(learner, HOME)

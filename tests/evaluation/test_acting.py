"""What follows from the answers, by policies whose outcomes are known beforehand."""

import json
from copy import copy

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import semiblind
from semiblind.apps import BEAMS, DECOUPLING
from semiblind.evaluation.intervals import lead_of
from semiblind.evaluation.run import score
from semiblind.measurements.settings import FileSettings
from semiblind.models.learner import Outcome
from tests.evaluation.test_commands import run

LIMITS = {"uplink_rsrp_dbm": -110.0, "downlink_rsrp_dbm": -110.0}
SMALL = {"trees": 4, "warmup_sweeps": 60, "max_candidates": 2}


class Policy:
    """A learner that says what `choose(row)` tells it to."""

    def __init__(self, choose):
        self._choose = choose

    def answer(self, questions, now):
        same = {"source": "policy", "model_version": 1, "measure_next": None, "sweep": None}
        return Outcome([q | same | self._choose(int(q["id"].split(":")[1])) for q in questions])

    def learn(self, feedback):
        return {}

    def next_fit(self):
        return None

    def take_happenings(self):
        return []


def outcomes(app, table, choose, **settings):
    acting = copy(app)
    acting.learner = lambda *_: Policy(choose)
    recording = app.read(table, FileSettings())
    return score(acting, recording, lambda _: app.settings(**settings), app.play(act=True)).outcomes


def bands(table, is_on):
    def choose(row):
        return dict.fromkeys(
            ["decoupling_class", "predicted_class", "baseline_class"], 1 + 2 * int(is_on[row])
        )

    return outcomes(DECOUPLING, table, choose, **LIMITS)


@pytest.fixture
def circle():
    """Four UEs go round twelve beams of two sites, where a beam is 3 dB weaker than the next."""
    rows = np.arange(1200)
    off = (np.arange(12) - (rows // 4 / 7 + 3 * (rows % 4))[:, None] + 6) % 12 - 6
    levels = pd.DataFrame(-70 - 3 * abs(off), columns=[f"rsrp_s{n // 6}/{n}" for n in range(12)])
    return levels.assign(ue=rows % 4)


def test_a_clairvoyant_is_never_on_the_wrong_band_and_a_coin_half_of_the_time(walk):
    coming = walk.groupby("ue")["P_mmw_cell_1"].shift(-1) + 110
    seer = bands(walk, coming > 0)["semiblind"]
    assert seer["wrong_band_per_100"] == seer["gaps_per_100"] == 0
    coin = bands(walk, np.random.default_rng(0).random(len(walk)) < 0.5)["semiblind"]
    later = coming[400:].dropna()
    assert coin["wrongly_on_mmwave_per_100"] == pytest.approx(50 * (later <= -1).mean(), abs=3)
    assert coin["wrongly_off_mmwave_per_100"] == pytest.approx(50 * (later > 1).mean(), abs=3)
    assert coin["switches_per_100"] == pytest.approx(50, abs=4)
    assert coin["ping_pongs_per_100"] == pytest.approx(coin["switches_per_100"] * 31 / 32, abs=1.5)


def test_a_clairvoyant_loses_less_than_the_margin_and_a_random_beam_far_more(circle):
    names = circle.columns[:12].str.removeprefix("rsrp_")
    best, rng = names[circle.iloc[:, :12].to_numpy().argmax(axis=1)], np.random.default_rng(0)
    seer = outcomes(BEAMS, circle, lambda row: {"beams": [best[row]]})
    assert seer["semiblind"]["loss_db"] == seer["measure_all"]["loss_db"] < 0.5
    assert (seer["semiblind"]["beams_measured"], seer["measure_all"]["beams_measured"]) == (2, 12)
    chance = outcomes(BEAMS, circle, lambda _: {"beams": [rng.choice(names)]})["semiblind"]
    assert chance["loss_db"] > 1.5
    stuck = outcomes(BEAMS, circle, lambda _: {"beams": []})["semiblind"]
    assert stuck["loss_db"] == pytest.approx(9 - 0.75, abs=0.6)
    assert (stuck["switches_per_100"], stuck["beams_measured"]) == (0, 1)


def test_band_outcomes_are_those_of_a_users_own_loop(walk):
    result = semiblind.evaluate("decoupling", walk, act=True, visit_reports="5-60", **LIMITS)
    rows = result.predictions.assign(dbm=walk["P_mmw_cell_1"] + 110)
    rows["on"], by_ue = rows["decoupling_class"] == 3, rows.groupby("ue")
    sizes = by_ue.size().drop(rows["ue"][-4:])
    assert 5 <= sizes.min() < 15 < 50 < sizes.max() <= 60
    was_on = by_ue["on"].shift(fill_value=False)
    assert rows["measured"][was_on].all()
    held = rows.assign(coming=by_ue["dbm"].shift(-1))[400:].dropna(subset="coming")
    wrong = np.where(held["on"], held["coming"] <= -1, held["coming"] > 1)
    ours, periodic, everything = result.outcomes.values()
    assert ours["wrong_band_per_100"] == pytest.approx(100 * wrong.mean())
    assert ours["gaps_per_100"] == pytest.approx(100 * (rows["measured"] & ~was_on)[400:].mean())
    assert periodic["gaps_per_100"] <= ours["gaps_per_100"] < everything["gaps_per_100"]
    assert result.outcome_lead.mean == pytest.approx(
        periodic["trouble_per_100"] - ours["trouble_per_100"]
    )


def test_the_beam_rival_has_its_own_loop_and_measures_no_more(circle):
    result = semiblind.evaluate("beams", circle, act=True, **SMALL)
    ours, periodic, _ = result.outcomes.values()
    assert periodic["beams_measured"] <= ours["beams_measured"]
    lost = outcomes(
        BEAMS, circle, lambda row: {"beams": ["x/1", "x/2"], "sweep": "audit" * (row % 21 == 0)}
    )
    assert lost["periodic"]["loss_db"] < lost["semiblind"]["loss_db"]
    assert "Loss against the best beam, dB" in str(result)


def test_a_sweep_costs_what_is_in_range_and_not_all_that_a_route_meets():
    cell = np.arange(1500) // 10
    route = pd.DataFrame({"serving_beam": cell, "serving_rsrp_dbm": -80.0})
    route = route.assign(
        neighbour_1=cell + 1, neighbour_rsrp_1=-90.0, neighbour_2=cell + 2, neighbour_rsrp_2=-95.0
    )
    result = semiblind.evaluate("beams", route, **SMALL)
    assert 2 <= result.beams_in_range < 3
    assert result.swept_share == result.predictions["sweep"][60:].notna().mean()
    assert result.measured_share > 0.7


def test_needed_hand_overs_are_those_to_a_beam_over_3_db_better(street):
    street["serving_rsrp_dbm"] = -75.0
    result = semiblind.evaluate("beams", street, **SMALL)
    is_needed = street.filter(regex="^rsrp_").max(axis=1)[60:] > -72
    assert 0 < result.needed["sweeps"] == is_needed.sum() < 340
    assert result.needed["hit_rate"]["2"] == result.predictions["hit"][60:][is_needed].mean()


def test_set_b_brings_every_nth_beam_and_counts_the_serving_one(circle):
    circle.columns = circle.columns.str.replace("s1/", "s0/")
    levels = circle.iloc[:, :12].to_numpy()
    circle = circle.assign(serving_beam="s0/1", serving_rsrp_dbm=levels[:, 1])
    result = semiblind.evaluate("beams", circle, set_b=4, visit_reports=1, **SMALL)
    ours, theirs = result.set_b.values()
    losses = (levels.max(axis=1) - levels[:, [0, 1, 4, 8]].max(axis=1))[60:]
    assert theirs.rsrp_loss_db["1"] == pytest.approx(losses.mean(), abs=1e-3)
    assert theirs.hit_rate["3"] == pytest.approx(np.mean(losses == 0))
    assert ours.hit_rate["1"] > 0.8


def test_ues_that_report_only_once_are_refused_with_the_cause(walk):
    with pytest.raises(semiblind.UserError, match=r"no cluster filled .* 1,600 UEs"):
        semiblind.evaluate("decoupling", walk, visit_reports=1)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"visit_reports": "60-5"}, "such as 5-60"),
        ({"pin": True}, "load_model"),
        ({"set_b": 4}, "set_b"),
    ],
)
def test_bad_settings_of_the_loop_are_named(walk, settings, words):
    with pytest.raises(semiblind.UserError, match=words):
        semiblind.evaluate("decoupling", walk, **settings)


def test_a_model_of_one_drive_is_tested_on_another(walk, tmp_path):
    semiblind.evaluate("decoupling", walk[:800]).save_model(model := tmp_path / "model.npz")
    walk[800:].to_csv(file := tmp_path / "later.csv", index=False)
    frozen = json.loads(
        run("evaluate", "decoupling", file, "--load-model", model, "--pin", "--json")
    )
    assert (frozen["scored_rows"], frozen["fits"]) == (800, 0)
    assert frozen["parts"]["model"] > 0.85
    renamed = (
        walk[800:]
        .rename(columns=lambda name: name.replace("cell_1", "cell_2"))
        .assign(P_sub6_cell_1=np.nan, P_mmw_cell_1=np.nan)
    )
    assert "another place" in str(semiblind.evaluate("decoupling", renamed, load_model=model))


def test_the_parts_show_which_of_the_two_knows(walk):
    by_place = walk.sample(frac=1, random_state=0).assign(
        P_mmw_cell_1=lambda t: -95 - 2 * abs(t["P_sub6_cell_1"] + 86)
    )
    by_ue = walk.assign(P_mmw_cell_1=np.resize([-95.0, -130.0], len(walk)), P_sub6_cell_1=-85.0)
    place, ue = (semiblind.evaluate("decoupling", each).parts for each in (by_place, by_ue))
    assert place["model"] > 0.8 > 0.6 > place["memory"]
    assert ue["memory"] > 0.95 > 0.6 > ue["model"]


@pytest.mark.parametrize("ues", [1, 30])
def test_the_interval_holds_the_truth_though_a_ues_rows_are_alike(ues):
    rng, held = np.random.default_rng(0), []
    for _ in range(200):
        gains = rng.normal(size=120).repeat(25)
        low, high = lead_of("rule", gains, np.arange(3000) * ues // 3000).interval
        held.append(low < 0 < high)
    assert 0.91 < np.mean(held) < 0.99


def test_a_score_on_a_handful_of_rows_says_so_first(street):
    result = semiblind.evaluate("beams", street[:61], **SMALL)
    assert str(result).startswith("Too few rows to judge by: 1 could")
    assert result.lead.interval is None


def test_compare_draws_outcomes_against_measuring(walk):
    grid = {"mmwave_budget": [0.02, 0.2]}
    comparison = semiblind.compare("decoupling", walk, grid, seeds=1, act=True, **LIMITS)
    lines = {line.get_label(): line for line in comparison.plot(Figure().add_subplot()).lines}
    for name in ("semiblind", "periodic"):
        table = comparison.table[[f"{name}_gaps_per_100", f"{name}_trouble_per_100"]]
        assert lines[name].get_xydata().tolist() == sorted(table.to_numpy().tolist())


def test_the_same_seed_gives_a_simulator_the_same_answers():
    def answers(seed):
        learner, said = semiblind.Learner("beams", warmup_sweeps=5, sweep_share=0.3, seed=seed), []
        for step in range(60):
            said.append(
                learner.ask(time=step, site="s", ue="u", serving_beam="s/0", serving_rsrp_dbm=-90)
            )
            learner.feed_back(said[-1], {"s/1": -80.0 - step % 3, "s/2": -81.0})
        return said

    assert answers(0) == answers(0) != answers(1)

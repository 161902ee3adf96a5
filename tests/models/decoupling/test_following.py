"""The memory of each UE, and the decisions that come of it."""

import numpy as np
import pytest

import semiblind
from semiblind.producers.loop import refit
from tests.models.decoupling.network import (
    decide,
    emulate,
    new_learner,
    restarted,
    turntable,
    walks,
    with_classes_only,
)
from tests.support.messages import report

HALF = {"mmwave_budget": 0.05, "audit_share": 0.01}
SUB6 = {"rsrp_dbm": [-90.0]}


def evaluate(data, **settings):
    return semiblind.evaluate("decoupling", data, **settings)


def shadowed(tick_s=1.0):
    """Twenty UEs look alike at 2.6 GHz. Four are in a shadow at 28 GHz, and stay there."""
    learner, rng = new_learner(), np.random.default_rng(0)
    for step in range(20):
        for ue in range(20):
            mmwave = {"rsrp_dbm": [rng.normal(-95 if ue >= 4 else -130)]}
            decide(learner, [report(ue=f"u{ue}", time=step * tick_s, sub6=SUB6, mmwave=mmwave)])
    refit(learner)
    return learner


def class_of(learner, ue, time):
    return decide(learner, [report(ue=ue, time=time, sub6=SUB6)])[0]["decoupling_class"]


def test_one_measurement_changes_a_ues_next_decision_with_no_fit():
    learner = shadowed()
    assert class_of(learner, "new", 20) == 3
    decide(learner, [report(ue="new", time=21, sub6=SUB6, mmwave={"rsrp_dbm": [-130.0]})])
    [decision] = decide(learner, [report(ue="new", time=22, sub6=SUB6)])
    assert (decision["decoupling_class"], decision["model_version"]) == (1, 1)
    assert decision["expected_rsrp_dbm"] == pytest.approx(-130, abs=4)
    assert class_of(learner, "other", 22) == 3


@pytest.mark.parametrize("tick_s", [0.001, 1.0, 3600.0])
def test_a_ue_that_was_silent_for_long_is_not_trusted_on_any_scale_of_time(tick_s):
    learner = shadowed(tick_s)
    assert class_of(learner, "u0", 20 * tick_s) == 1
    assert class_of(learner, "u1", 2000 * tick_s) == 3


def test_ues_are_remembered_through_a_restart():
    before = shadowed()
    learner = restarted(before)
    assert learner.counters() == before.counters()
    assert [class_of(learner, f"u{ue}", 20) for ue in range(6)] == [1, 1, 1, 1, 3, 3]


@pytest.mark.parametrize("data", [walks(), turntable(), with_classes_only(walks())])
def test_it_keeps_up_with_every_rival_and_changes_class_less_than_the_truth(data):
    result = evaluate(data)
    assert result.accuracy > max(result.rivals.values()) - 0.01
    assert result.accuracy > result.rivals["thresholds"] + 0.15
    assert result.switches_per_100 < result.true_switches_per_100
    assert 0.08 < result.mmwave_share <= 0.10


def test_memory_does_no_harm_to_rows_in_no_order():
    data = walks().sample(frac=1, random_state=0)
    result = evaluate(data)
    assert result.accuracy > max(result.rivals.values()) - 0.01


@pytest.mark.parametrize("column", ["P_mmw_cell_1", "Class"])
def test_shuffled_levels_or_labels_score_at_chance(column):
    data = walks() if column in walks() else with_classes_only(walks())
    data[column] = np.random.default_rng(0).permutation(data[column])
    result = evaluate(data)
    shares = result.predictions.query("scored").true_class.value_counts(normalize=True)
    assert shares.min() < result.accuracy < shares.max() + 0.02


def test_confidence_is_the_share_that_is_right():
    decisions = emulate()[1]
    for low, high in [(0.5, 0.8), (0.85, 0.95), (0.98, 1)]:
        near = decisions[decisions.confidence.between(low, high)]
        assert near.right.mean() == pytest.approx(near.confidence.mean(), abs=(high - low) / 2)


def test_a_dearer_wrong_switch_trades_wrong_moves_for_missed_ones():
    bold, usual, wary = (evaluate(walks(), wrong_switch_cost=cost) for cost in (0.2, 1, 5))
    assert bold.wrong_switch_rate > usual.wrong_switch_rate > 1.5 * wary.wrong_switch_rate
    assert bold.recall["3"] > usual.recall["3"] > wary.recall["3"]
    assert wary.predictions.true_class.equals(usual.predictions.true_class)


@pytest.mark.parametrize(
    ("file", "usual", "half"),
    [
        ("decoupling/dual_band.csv", 0.96, 0.94),
        ("decoupling/labelled_1_ue.csv", 0.96, 0.937),
        ("decoupling/labelled_20_ues.csv", 0.96, 0.94),
        ("field/city_walks.csv", 0.90, 0.89),
    ],
)
def test_public_measurements_reach_their_targets_on_average(data, file, usual, half):
    # Where the audits happen to fall moves one run by up to a point and a half.
    for settings, target in (({}, usual), (HALF, half)):
        results = [evaluate(data / file, seed=seed, **settings) for seed in range(5)]
        rival = np.mean([max(result.rivals.values()) for result in results])
        assert np.mean([result.accuracy for result in results]) >= max(target, rival)
        assert max(each.mmwave_share for each in results) <= settings.get("mmwave_budget", 0.1)


def test_audits_fall_on_every_report_with_the_same_chance():
    learner = new_learner(training_samples=10, probes=False)
    band = {"rsrp_dbm": [-90.0]}
    reports = [
        {"id": str(n), "time": n, "cluster": "c", "ue": "u", "sub6": band} for n in range(50_010)
    ]
    learner.answer([report | {"mmwave": band} for report in reports[:10]], 0.0)
    asks = [each["measure_next"] for each in learner.answer(reports[10:], 0.0).answers]
    is_audit = np.equal(asks, "audit")
    assert is_audit.mean() == pytest.approx(0.02, abs=0.002)
    for lag in (1, 2, 10, 50):
        assert is_audit[lag:][is_audit[:-lag]].mean() == pytest.approx(0.02, abs=0.015)

"""The demo scenarios with the real learners, scored against the emulators' ground truth."""

from itertools import islice
from math import inf

import numpy as np
import pandas as pd
import pytest

from semiblind.apps import BEAMS, DECOUPLING
from semiblind.producers.loop import Learners, play, refit
from tests.producers.test_channels import classes


@pytest.fixture(scope="module")
def decoupling_demo():
    """A row of figures per simulated second, with a fit each second of the demo's clock."""
    fleet, rows = DECOUPLING.fleet(DECOUPLING.scenario("demo"), "run"), {}
    learner = DECOUPLING.learner("centre", DECOUPLING.settings())
    learners = Learners(DECOUPLING.contract, lambda _: learner, refit_every=10 * fleet.scenario.ues)
    for second, (_, decisions) in enumerate(islice(play(fleet, learners), 1200), 1):
        mmwave = fleet.truth().values()
        truth = classes(
            *(np.array([m[name] for m in mmwave], float) for name in ("k_db", "rsrp_dbm"))
        )
        rows[second] = learner.figures() | {
            "true": np.mean(truth == [decision["predicted_class"] for decision in decisions]),
            "thresholds": np.mean(truth == [decision["baseline_class"] for decision in decisions]),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def test_published_accuracy_agrees_with_the_ground_truth_and_beats_thresholds(decoupling_demo):
    # The 200 latest audits span about 170 s. One interval in twenty is expected to miss.
    true = decoupling_demo.true.rolling(170).mean()
    intervals = decoupling_demo.accuracy_interval.loc[250:]
    assert np.mean([low <= true[second] <= high for second, (low, high) in intervals.items()]) > 0.8
    settled = decoupling_demo.loc[300:620]
    assert settled.true.mean() > settled.thresholds.mean() + 0.08


def test_decoupling_stays_blind_until_the_change_then_falls_and_recovers(decoupling_demo):
    assert set(decoupling_demo.phase.loc[20:629]) == {"blind"}
    published = decoupling_demo.accuracy
    before = published.loc[500:629].mean()
    assert published.loc[630:].min() < before - 0.05
    assert published.loc[1100:].mean() > before - 0.03


def test_the_beam_hit_rate_falls_after_the_demos_retilt_and_recovers():
    demo = BEAMS.scenario("demo")
    sooner = tuple(change.model_copy(update={"at_s": 360}) for change in demo.changes)
    fleet = BEAMS.fleet(
        demo.model_copy(update={"changes": sooner, "ues": 160, "step_s": 1.6}), "run"
    )
    # Few trees and a short memory make the same story quick to compute.
    settings = BEAMS.settings(trees=10, sweep_samples=200, partial_samples=1500)
    learners = Learners(BEAMS.contract, lambda site: BEAMS.learner(site, settings), refit_every=inf)
    loop = play(fleet, learners)

    def hit_rate(steps):
        hits = [
            is_hit(fleet, *pair) for each in islice(loop, steps) for pair in zip(*each, strict=True)
        ]
        for learner in learners.values():
            refit(learner)
        return np.mean(hits)

    *_, before, fallen, _, _, _, recovered = [hit_rate(56) for _ in range(9)]
    assert fallen < before - 0.1
    assert recovered > before - 0.05


def is_hit(fleet, request, answer):
    truth = fleet.truth(request["id"]) | {request["serving_beam"]: None}
    best = max((level for level in truth.values() if level is not None), default=None)
    return best in map(truth.get, answer["beams"])

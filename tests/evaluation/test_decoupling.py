from dataclasses import replace

import numpy as np
import pytest

from semiblind.errors import UserError
from semiblind.evaluation.decoupling import evaluate_decoupling
from semiblind.measurements.decoupling import read_decoupling
from semiblind.models.decoupling.settings import DecouplingSettings


@pytest.mark.parametrize(
    ("name", "target", "papers"), [("labelled_1_ue", 0.92, 0.516), ("labelled_20_ues", 0.94, 0.801)]
)
def test_the_papers_data_in_stream_order(data, name, target, papers):
    log = read_decoupling(data / f"decoupling/{name}.csv")
    ours = evaluate_decoupling(log, DecouplingSettings())
    assert ours.accuracy >= target
    assert ours.mmwave_share <= 0.10
    assert ours.baseline_accuracy == pytest.approx(0.72, abs=0.03)
    letter = evaluate_decoupling(log, DecouplingSettings(profile="paper"))
    assert letter.accuracy == pytest.approx(papers, abs=0.015)


def test_labels_that_were_not_asked_for_cannot_help(data):
    log = read_decoupling(data / "decoupling/labelled_20_ues.csv")
    shuffled = replace(log, classes=np.random.default_rng(0).permutation(log.classes))
    assert evaluate_decoupling(shuffled, DecouplingSettings()).accuracy < 0.40


def test_it_is_repeatable(data):
    log = read_decoupling(data / "decoupling/dual_band.csv")
    first, second = (evaluate_decoupling(log, DecouplingSettings()) for _ in range(2))
    assert first == second
    assert first.scored_rows == 1571 - 350


def test_a_log_no_longer_than_the_window_is_refused(data):
    log = read_decoupling(data / "decoupling/dual_band.csv")
    with pytest.raises(UserError, match="--training-samples"):
        evaluate_decoupling(log, DecouplingSettings(training_samples=1571))

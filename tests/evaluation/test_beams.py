from dataclasses import replace

import numpy as np
import pytest

from semiblind.errors import UserError
from semiblind.evaluation.beams import evaluate_beams
from semiblind.measurements.beams import read_beams
from semiblind.measurements.records import BeamRecording
from semiblind.models.beams.settings import BeamSettings
from semiblind.producers.beams.player import BeamPlayer

SMALL = BeamSettings(trees=4, warmup_sweeps=60, max_candidates=2)


def street(rows):
    """The best of ten beams follows the position; the sixth to tenth are another site's."""
    x_m = np.random.default_rng(0).uniform(0, 100, rows)
    return BeamRecording(
        ue=["ue"] * rows,
        site=["s0"] * rows,
        serving_beam=["s0/serving"] * rows,
        previous_beam=[None] * rows,
        features={"serving_rsrp_dbm": np.full(rows, -110.0), "x_m": x_m},
        beams=[f"s{beam // 5}/{beam}" for beam in range(10)],
        rsrp_dbm=-70 - abs(x_m[:, None] - 5 - 10 * np.arange(10)),
    )


def test_every_row_after_the_window_is_scored_and_a_run_repeats():
    log, calls = street(300), []
    result = evaluate_beams(log, SMALL, on_row=lambda: calls.append(1))
    assert result == evaluate_beams(log, SMALL)
    assert (result.rows, result.scored_rows, len(calls)) == (300, 240, 300)
    assert result.between_sites["sweeps"] == (log.features["x_m"][60:] > 50).sum()
    assert result.accuracy == result.hit_rate["2"] > 0.9
    assert result.baselines["overlap"].hit_rate["2"] < 0.35


@pytest.mark.parametrize(("sweep_share", "beams"), [(0, 2), (1, 10)])
def test_a_sweep_counts_as_every_beam(sweep_share, beams):
    result = evaluate_beams(street(100), SMALL.model_copy(update={"sweep_share": sweep_share}))
    assert result.beams_measured == beams
    assert result.beams_measured_with_warmup == (60 * 10 + 40 * beams) / 100


def test_rows_that_cannot_be_foreseen_score_at_chance():
    log = replace(street(500), rsrp_dbm=np.random.default_rng(1).normal(-80, 5, (500, 10)))
    assert evaluate_beams(log, SMALL).hit_rate["1"] == pytest.approx(0.1, abs=0.05)


def test_the_player_reveals_only_what_was_asked_for():
    log = street(1)
    log.rsrp_dbm[0, 1] = np.nan
    player, answer = BeamPlayer(log, "run"), {"time": 0.0, "beams": ["s0/0", "s0/1", "s9/9"]}
    assert player.obey(0, answer | {"sweep": None})["rsrp_dbm"] == {"s0/0": log.rsrp_dbm[0, 0]}
    assert set(player.obey(0, answer | {"sweep": "audit"})["rsrp_dbm"]) == {*log.beams} - {"s0/1"}


def test_a_log_that_ends_in_the_window_is_refused():
    with pytest.raises(UserError, match="none of the log's 60 rows can be scored"):
        evaluate_beams(street(60), SMALL)


@pytest.mark.parametrize("confidence", [0, 95, float("nan")])
def test_a_confidence_that_is_no_share_is_refused(confidence):
    with pytest.raises(UserError, match="confidence is"):
        evaluate_beams(street(100), SMALL, confidence)


def test_the_defaults_beat_both_baselines_on_real_sweeps(data):
    result = evaluate_beams(read_beams(data / "beams" / "deepsense_3.csv"), BeamSettings())
    assert result.beams_measured <= 12
    for baseline in result.baselines.values():
        assert result.hit_rate["3"] > baseline.hit_rate["3"] + 0.2
        assert result.rsrp_loss_db["1"] < baseline.rsrp_loss_db["1"]

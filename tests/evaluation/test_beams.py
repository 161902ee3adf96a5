import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

import semiblind
from semiblind.measurements.recordings.beams import read_beams
from semiblind.producers.beams.player import BeamPlayer

SMALL = {"trees": 4, "warmup_sweeps": 60, "max_candidates": 2, "refit_every": 60}


def evaluate(data, **settings):
    return semiblind.evaluate("beams", data, **SMALL | settings)


def test_every_row_after_the_window_is_scored_and_a_run_repeats(street):
    result = evaluate(street)
    assert result.model_dump() == evaluate(street).model_dump()
    assert (result.rows, result.scored_rows) == (400, 340)
    assert result.between_sites["sweeps"] == (street["x_m"][60:] > 50).sum()
    best = street.filter(regex="^rsrp_").idxmax(axis=1).str.removeprefix("rsrp_")
    offered = [beam in beams for beam, beams in zip(best, result.predictions["beams"], strict=True)]
    assert result.accuracy == result.hit_rate["2"] == np.mean(offered[60:]) > 0.8
    assert result.rivals.keys() == {"periodic", "last_heard", "overlap", "average_rsrp"}
    assert max(result.rivals.values()) < 0.35


@pytest.mark.parametrize(("sweep_share", "beams"), [(0, 2), (1, 10)])
def test_a_sweep_counts_as_every_beam(street, sweep_share, beams):
    result = evaluate(street[:100], sweep_share=sweep_share)
    assert (result.beams_measured, result.measured_share) == (beams, beams / 10)
    assert result.beams_measured_with_warmup == (60 * 10 + 40 * beams) / 100


def test_shuffled_levels_score_at_chance(street):
    levels = street.filter(regex="^rsrp_")
    street[levels.columns] = np.random.default_rng(1).permutation(levels.to_numpy())
    assert evaluate(street).hit_rate["1"] == pytest.approx(0.1, abs=0.05)


@pytest.mark.parametrize("sweep", [None, "audit"])
def test_the_player_reveals_only_what_was_asked_for(street, sweep):
    street.loc[0, "rsrp_s0/1"] = np.nan
    player = BeamPlayer([read_beams(street)], "run")
    [request] = player.step(0.0)
    answer = {"id": request["id"], "beams": ["s0/0", "s0/1"], "sweep": sweep}
    [feedback] = player.obey([answer, answer])
    row = street.iloc[0].filter(regex="^rsrp_").dropna().rename(lambda name: name[5:])
    assert feedback["rsrp_dbm"] == (row.to_dict() if sweep else {"s0/0": row["s0/0"], "s0/1": None})


def test_without_a_serving_beam_a_ue_is_on_the_best_that_it_has_measured(street):
    scanner = street.drop(columns=["serving_beam", "serving_rsrp_dbm", "x_m", "y_m"])
    scanner.columns = scanner.columns.str.replace("s1/", "s0/")
    rows = evaluate(scanner).predictions
    levels = scanner.filter(regex="^rsrp_").rename(columns=lambda name: name[5:])
    for at in range(len(rows) - 1):
        row = rows.iloc[at]
        measured = (
            levels.columns if pd.notna(row["sweep"]) else [row["serving_beam"], *row["beams"]]
        )
        assert rows["serving_beam"][at + 1] == levels.loc[at, measured].idxmax()
    assert (rows["serving_beam"][1:].to_numpy() != levels.idxmax(axis=1)[:-1].to_numpy()).any()


def test_two_beams_are_called_meaningless(street):
    few = street.drop(columns=street.filter(regex="rsrp_s./[2-9]").columns)
    assert "only 2 beams to choose from" in str(evaluate(few))


def test_a_recording_that_ends_in_the_window_is_refused(street):
    with pytest.raises(semiblind.UserError, match="none of the 60 reports can be scored"):
        evaluate(street[:60])


@pytest.mark.parametrize("confidence", [0, 95, float("nan")])
def test_a_confidence_that_is_no_share_is_refused(street, confidence):
    with pytest.raises(semiblind.UserError, match="confidence"):
        evaluate(street, confidence=confidence)


def test_another_estimator_answers_in_the_forests_place(street):
    result = evaluate(street, estimator=KNeighborsClassifier(3))
    assert result.accuracy > max(result.rivals.values()) + 0.2
    assert result.predictions["beams"].tolist() != evaluate(street).predictions["beams"].tolist()


@pytest.mark.parametrize("name", ["beams/deepsense_3.csv", "field/uav_lte_cells.csv"])
def test_the_defaults_beat_every_rival_on_real_sweeps(data, name):
    result = semiblind.evaluate("beams", data / name)
    for rival in result.baselines.values():
        assert result.hit_rate["1"] > rival.hit_rate["1"]
        assert result.hit_rate["3"] > rival.hit_rate["3"]

import numpy as np
import pytest
from sklearn.dummy import DummyRegressor
from sklearn.linear_model import LogisticRegression, Ridge

import semiblind


def evaluate(data, **settings):
    return semiblind.evaluate("decoupling", data, **settings)


def classes(mmwave_dbm):
    return np.select([mmwave_dbm > -105, mmwave_dbm > -115], [3, 4], 1)


def test_the_figures_follow_from_the_predictions_and_the_true_classes(walk):
    result = evaluate(walk)
    rows, truth = result.predictions[350:], classes(walk["P_mmw_cell_1"])[350:]
    said = rows["predicted_class"].to_numpy(int)
    assert (result.rows, result.scored_rows) == (1600, 1250)
    assert result.accuracy == np.mean(said == truth) > max(result.rivals.values())
    assert result.mmwave_share == result.measured_share == rows["measured"].mean() <= 0.1
    assert result.confusion["3"]["4"] == np.sum((truth == 3) & (said == 4))
    assert result.true_switches_per_100 == pytest.approx(100 * np.mean(truth[4:] != truth[:-4]))
    links = np.sum(said == 3) + np.sum(said != 1)
    wrong = np.sum((said == 3) & (truth != 3)) + np.sum((said != 1) & (truth == 1))
    assert result.wrong_switch_rate == pytest.approx(wrong / links)


def test_a_file_and_its_dataframe_give_the_same_result(walk, tmp_path):
    walk.round(2).to_csv(tmp_path / "walk.csv", index=False)
    assert evaluate(tmp_path / "walk.csv").model_dump() == evaluate(walk.round(2)).model_dump()


def test_predictions_stand_beside_their_input_rows_however_those_are_ordered(walk):
    walk["time_s"] = np.arange(len(walk)) / 4
    walk.loc[700, ["P_sub6_cell_1", "P_mmw_cell_1"]] = np.nan
    mixed = walk.sample(frac=1, random_state=0).rename(index=lambda row: f"row {row}")
    predictions = evaluate(mixed).predictions
    assert predictions.index.equals(mixed.index)
    assert predictions.loc["row 700"].isna().all()
    kept = mixed.drop("row 700")
    assert predictions["true_class"].dropna().tolist() == classes(kept["P_mmw_cell_1"]).tolist()


@pytest.mark.parametrize(("settings", "most"), [({}, 7), ({"refit_every": 1000}, 2)])
def test_fits_come_no_more_often_than_a_worker_manages(walk, settings, most):
    assert 1 <= evaluate(walk, **settings).fits <= most


@pytest.mark.parametrize("column", ["P_mmw_cell_1", "Class"])
def test_shuffled_levels_or_labels_score_at_chance(walk, column):
    walk["Class"] = classes(walk["P_mmw_cell_1"])
    commonest = walk["Class"].value_counts(normalize=True).max()
    shuffled = walk[["ue", "P_sub6_cell_1"]].assign(
        **{column: np.random.default_rng(0).permutation(walk[column])}
    )
    assert evaluate(shuffled).accuracy < commonest + 0.04


def test_last_class_is_the_live_rule_and_repeats_the_learners_own_measurement(walk):
    rows = evaluate(walk).predictions
    by_ue = rows["true_class"].where(rows["measured"]).groupby(rows["ue"])
    last = by_ue.ffill().groupby(rows["ue"]).shift().dropna()
    assert rows["last_class"][last.index].tolist() == last.tolist()


def test_periodic_measures_evenly_and_no_more_often_and_answers_before_it_looks(walk):
    result = evaluate(walk.assign(ue="one", P_mmw_cell_1=np.resize([-90.0, -130.0, -110.0], 1600)))
    every = result.periodic_rule["every"]
    assert 1 / every <= result.mmwave_share + 0.001
    rows = result.predictions[360:].reset_index()
    changes = np.flatnonzero(np.diff(rows["periodic_class"]))
    assert np.diff(changes).min() >= every - 1
    assert rows["periodic_class"][changes + 1].tolist() == rows["true_class"][changes].tolist()


def test_one_class_is_called_meaningless(walk):
    result = evaluate(walk.assign(P_mmw_cell_1=-90.0))
    assert "Always answering class 3 scores 1.000, so the score means nothing" in str(result)


def test_a_recording_no_longer_than_the_window_is_refused(walk):
    with pytest.raises(semiblind.UserError, match="--training-samples"):
        evaluate(walk[:350])


def test_a_misspelt_setting_is_named(walk):
    with pytest.raises(semiblind.UserError, match="did you mean mmwave_budget"):
        evaluate(walk, mmwave_budgte=0.05)


@pytest.mark.parametrize("estimator", [Ridge(), LogisticRegression(), DummyRegressor()], ids=repr)
def test_another_estimator_gets_the_same_budget_and_is_never_saved(walk, estimator, tmp_path):
    result = evaluate(walk, estimator=estimator)
    assert result.mmwave_share <= 0.1
    assert result.accuracy > result.rivals["commonest_class"]
    assert not result.predictions["confidence"].equals(evaluate(walk).predictions["confidence"])
    with pytest.raises(semiblind.UserError, match="pickle"):
        result.save_model(tmp_path / "model.npz")


def test_names_stay_text_in_a_notebook(walk):
    result = evaluate(walk)
    result.notes.append("<script>")
    assert "<script>" not in result._repr_html_()
    assert f"{result.accuracy:.3f}" in result._repr_html_()


@pytest.mark.parametrize(("name", "papers"), [("labelled_1_ue", 0.516), ("labelled_20_ues", 0.801)])
def test_the_papers_profile_scores_as_its_reference_does(data, name, papers):
    result = evaluate(data / f"decoupling/{name}.csv", profile="paper")
    assert result.accuracy == pytest.approx(papers, abs=0.015)
    assert result.baseline_accuracy == pytest.approx(0.72, abs=0.03)


@pytest.mark.parametrize(
    "name",
    [
        "decoupling/labelled_1_ue",
        "decoupling/labelled_20_ues",
        "decoupling/dual_band",
        "field/city_walks",
    ],
)
def test_on_public_data_no_rival_is_a_point_ahead(data, name):
    result = evaluate(data / f"{name}.csv")
    assert result.accuracy > max(result.rivals.values()) - 0.01
    assert result.mmwave_share <= 0.1

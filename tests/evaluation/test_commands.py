import json

import pandas as pd
import pytest
from typer.testing import CliRunner

import semiblind
from semiblind.cli.main import app


def run(*args):
    return CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False).stdout


@pytest.fixture
def file(walk, tmp_path):
    walk.replace("u0", "=SUM(A1)").to_csv(tmp_path / "walk.csv", index=False)
    return tmp_path / "walk.csv"


def test_evaluate_writes_what_the_library_returns(file, tmp_path):
    names = {"predictions": "rows.csv", "plot": "plot.png", "save-model": "model.npz"}
    outputs = [f"--{flag}={tmp_path / name}" for flag, name in names.items()]
    figures = json.loads(run("evaluate", "decoupling", file, "--json", *outputs))
    result, written = semiblind.evaluate("decoupling", file), pd.read_csv(tmp_path / "rows.csv")
    assert figures == result.model_dump()
    assert written["predicted_class"].tolist() == result.predictions["predicted_class"].tolist()
    assert not written["ue"].str.startswith("=").any()
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")
    learner = semiblind.Learner("decoupling")
    learner.load_model(tmp_path / "model.npz", "elsewhere")
    decision = learner.ask(cluster="elsewhere", ue="new", sub6={"rsrp_dbm": [-72]})
    assert (decision["decoupling_class"], decision["source"]) == (3, "svm")
    assert learner.figures("elsewhere")["phase"] == "blind"


def test_beam_predictions_are_written_with_their_candidates(street, tmp_path):
    street.to_csv(file := tmp_path / "street.csv", index=False)
    outputs = f"--predictions={tmp_path / 'rows.xlsx'}", f"--plot={tmp_path / 'plot.svg'}"
    assert "200 of 400 rows" in run("evaluate", "beams", file, "--trees=4", *outputs)
    assert len(pd.read_excel(tmp_path / "rows.xlsx")["beams"].iloc[-1].split()) == 8


def test_an_input_is_never_overwritten(file):
    with pytest.raises(semiblind.UserError, match="reads or writes it already"):
        run("evaluate", "decoupling", file, "--predictions", file)


def test_with_several_clusters_it_asks_whose_model_to_save(walk, tmp_path):
    walk.assign(cluster=walk["ue"]).to_csv(file := tmp_path / "four.csv", index=False)
    with pytest.raises(semiblind.UserError, match=r"--save-scope: .*'u3'"):
        run("evaluate", "decoupling", file, "--save-model", tmp_path / "model.npz")


def test_compare_names_the_cheapest_setting(file):
    options = "--grid=mmwave-budget=0.2,0.05", "--seeds=1", "--accuracy=0.5", "--json"
    result = json.loads(run("compare", "decoupling", file, *options))
    assert result["cheapest"] == {"mmwave_budget": 0.05}
    assert len(result["points"]) == 2


def test_the_version_is_the_packages():
    assert run("--version") == f"semiblind {semiblind.__version__}\n"


@pytest.mark.parametrize(
    ("name", "app_name", "words"),
    [
        ("one_class", "decoupling", "Always answering class 3 scores 0.900"),
        ("few_neighbours", "beams", "only 2 beams to choose from"),
        ("no_serving_beam", "beams", "of 20 rows"),
    ],
)
def test_the_shared_files_that_need_the_closed_loop(data, name, app_name, words):
    window = "--training-samples=10" if app_name == "decoupling" else "--warmup-sweeps=10"
    assert words in run("evaluate", app_name, data.parent / f"files/{name}.csv", window)

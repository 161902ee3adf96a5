import csv
import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from semiblind.cli.main import app
from semiblind.errors import UserError

QUICK = ["--shuffles", "1", "--runs", "1"]
PICTURES = {"layout", "regions", "pca", "accuracy", "success-rate"}


def study(out, *arguments):
    command = ["study", "decoupling", "--out", out, *QUICK, *arguments]
    return CliRunner().invoke(app, list(map(str, command)), catch_exceptions=False)


def drive(rows):
    """One AP and no K, with 28 GHz exactly 20 dB weaker."""
    rsrp_dbm = np.random.default_rng(0).integers(-110, -70, rows) + 0.5
    return pd.DataFrame({"P_sub6_cell_1": rsrp_dbm, "P_mmw_cell_1": rsrp_dbm - 20})


def saved(table, folder):
    table.to_csv(folder / "drive.csv", index=False)
    return folder / "drive.csv"


@pytest.fixture(scope="module")
def emulated(tmp_path_factory):
    out = tmp_path_factory.mktemp("emulated")
    return out, study(out, "--rows", 400, "--json")


def test_json_is_alone_on_standard_output_and_progress_on_standard_error(emulated):
    out, run = emulated
    result = json.loads(run.stdout)
    for kernel in ("rbf", "linear"):
        assert list(result[kernel]) == ["50", "100", "150", "200", "250", "300"]
        assert {"accuracy", "success_rate"} <= result[kernel]["50"].keys()
    assert "Algorithm 1" in run.stderr
    assert str(out / "decoupling.html") in run.stderr


def test_every_picture_is_in_the_page_and_has_its_numbers(emulated):
    out, run = emulated
    assert {png.stem.removeprefix("decoupling-") for png in out.glob("*.png")} == PICTURES
    assert all(png.with_suffix(".csv").exists() for png in out.glob("*.png"))
    assert (out / "decoupling.html").read_text().count('src="data:image/png') == len(PICTURES)
    with (out / "decoupling-accuracy.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["model"] == "rbf"]
    assert {row["training_rows"]: float(row["accuracy"]) for row in rows} == {
        size: score["accuracy"] for size, score in json.loads(run.stdout)["rbf"].items()
    }


def test_too_few_rows_get_no_stream_figures_and_the_report_says_so(emulated):
    out, run = emulated
    assert json.loads(run.stdout)["stream"]["points"] == []
    assert "because the rows are too few" in (out / "decoupling.html").read_text()


def test_the_seed_alone_decides_the_result(emulated, tmp_path):
    _, run = emulated
    assert study(tmp_path, "--rows", 400, "--json").stdout == run.stdout
    assert study(tmp_path, "--rows", 400, "--json", "--seed", 1).stdout != run.stdout


def test_a_file_without_k_is_studied_and_what_is_left_out_is_said(tmp_path):
    table = drive(900).assign(cluster=["<b>mall"] * 850 + ["park"] * 50, Class=2)
    table.loc[:9, ["P_mmw_cell_1", "Class"]] = np.nan
    printed = study(tmp_path, saved(table, tmp_path), "--rows", 800, "--empty=not-measured").stdout
    assert "10 have no class" in printed
    assert "50 rows of other clusters" in printed
    page = (tmp_path / "decoupling.html").read_text()
    assert "The first 800 of 850 rows" in page
    assert "differs from this rule in 840 rows" in page
    assert "<b>" not in page
    assert "best simple rule at that cost" in printed
    drawn = pd.read_csv(tmp_path / "decoupling-stream.csv")
    assert (drawn["thresholds"] == 1).all()
    assert (drawn[["last_class", "commonest_class"]] < 0.6).all(axis=None)
    values = pd.read_csv(tmp_path / "decoupling-thresholds.csv", index_col=0)["Value"]
    assert (values["RSRP offset (dB)"], values["Accuracy"]) == (20, 1)


def test_a_file_of_one_class_and_one_value_is_no_crash(tmp_path):
    table = pd.DataFrame(
        {"P_sub6_cell_1": [-80] * 50 + [-90] * 70, "Class": [3] * 50 + [None] * 70}
    )
    table = pd.concat([table, table.tail(70)])
    result = json.loads(study(tmp_path, saved(table, tmp_path), "--json").stdout)
    assert "Always answering class 3 scores 1.000" in (tmp_path / "decoupling.html").read_text()
    assert result["rbf"]["30"]["accuracy"] == 1
    assert result["stream"]["points"] == []


@pytest.mark.parametrize(
    ("rows", "arguments", "message"),
    [
        (49, [], "has 49 rows with a class or 28 GHz values; a study needs at least 50"),
        (60, ["--cluster", "mall"], 'no cluster "mall"; it has cluster-0'),
        (60, ["--scenario", "demo"], "either it or a FILE"),
        (60, ["--shuffles", 0], "--shuffles"),
        (None, ["--sheet", "Data"], "describe a FILE"),
    ],
)
def test_a_study_that_cannot_run_is_refused_before_any_output(tmp_path, rows, arguments, message):
    file = [saved(drive(rows), tmp_path)] if rows else []
    with pytest.raises(UserError, match=message):
        study(tmp_path / "out", *file, *arguments)
    assert not (tmp_path / "out").exists()

"""What a study's page makes of few features, and of commands in its text."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from semiblind.studies.decoupling.data_pictures import pca_picture
from semiblind.studies.report import Exhibit, Report
from semiblind.studies.style import Canvas
from semiblind.studies.writing import write_report


def pca_of(features):
    values = np.random.default_rng(0).normal(-90, 8, (40, features))
    return pca_picture(SimpleNamespace(features=values, classes=np.arange(40) % 4 + 1))


@pytest.mark.parametrize(("features", "kind"), [(2, "rectilinear"), (3, "3d"), (9, "3d")])
def test_a_pca_has_no_more_axes_than_features(features, kind):
    picture, canvas = pca_of(features), Canvas(narrow=False)
    picture.draw(canvas)
    assert [axes.name for axes in canvas.figure.axes] == [kind]
    assert picture.numbers.shape == (40, 1 + min(features, 3))


def test_no_pca_is_drawn_of_one_feature():
    assert "no principal components" in pca_of(1)


def test_backticks_enclose_code_which_stays_text(browser, tmp_path):
    table = Exhibit("t", "By `caption`.", pd.DataFrame({"a": [1]}))
    blocks = ["Try `run <b>x</b>` now.", "One ` alone.", table]
    report = Report("trial", "Trial", {"File": "`mine`.csv"}, {"S": blocks}, ["A `note`"])
    browser.open(write_report(report, tmp_path).as_uri())
    browser.wait_for("figcaption", "By caption.")
    assert browser.text("code") == "note\nrun <b>x</b>\ncaption"
    assert browser.text("p") == "Try run <b>x</b> now.\nOne ` alone."
    assert "`mine`.csv" in browser.text("dl")

import base64
import csv
import math
from html.parser import HTMLParser

import pytest

from semiblind.errors import UserError
from semiblind.studies.progress import show_progress
from semiblind.studies.report import Picture, Report, Section, Table, prepare_folder, write_report
from semiblind.studies.style import new_figure, plain, plot_style

MARKUP = '"><script>alert(1)</script> $x^$'


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text = [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text.append(data)


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    with plot_style():
        figure = new_figure(2, 2)
        figure.subplots().set_xlabel(plain(MARKUP))
    blocks = [
        MARKUP,
        Table("scores", MARKUP, [MARKUP, "share"], [["=1+1", 2 / 3], [MARKUP, math.nan]]),
        Picture("curve", MARKUP, figure, ["x", "y"], [[1, -0.5]]),
    ]
    report = Report("trial", MARKUP, {MARKUP: MARKUP}, [Section(MARKUP, blocks)])
    return write_report(report, tmp_path_factory.mktemp("report") / "new" / "folder")


def test_users_text_stays_text_in_the_page(page):
    parsed = Page(page)
    assert "script" not in [tag for tag, _ in parsed.tags]
    assert parsed.text.count(MARKUP) == 9


def test_the_page_carries_its_figure_within_itself(page):
    [source] = [attrs["src"] for _, attrs in Page(page).tags if "src" in attrs]
    png = base64.b64decode(source.removeprefix("data:image/png;base64,"))
    assert png.startswith(b"\x89PNG")
    assert png == page.with_name("trial-curve.png").read_bytes()


def test_numbers_are_written_in_full_and_text_is_no_formula(page):
    with page.with_name("trial-scores.csv").open(newline="") as file:
        assert list(csv.reader(file))[1:] == [["'=1+1", repr(2 / 3)], [MARKUP, ""]]
    assert page.with_name("trial-curve.csv").read_text().split() == ["x,y", "1,-0.5"]
    assert "0.667" in Page(page).text


def test_a_file_is_refused_as_the_folder(tmp_path):
    (tmp_path / "taken").write_text("mine")
    with pytest.raises(UserError, match="is a file"):
        prepare_folder(tmp_path / "taken")
    with pytest.raises(UserError, match="cannot write in"):
        prepare_folder(tmp_path / "taken" / "below")


def test_progress_stays_off_standard_output(capsys):
    assert list(show_progress([4, 5], "Fitting")) == [4, 5]
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "Fitting" in printed.err

import base64
import csv
import math
from html.parser import HTMLParser

import pandas as pd
import pytest

from semiblind.errors import UserError
from semiblind.studies import style
from semiblind.studies.progress import progress
from semiblind.studies.report import Exhibit, Report
from semiblind.studies.style import plain, render_png
from semiblind.studies.writing import prepare_folder, summary_text, write_report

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


def labelled(text):
    return lambda canvas: canvas.panels(1, 9, 2)[0].set_xlabel(plain(text, most=99))


WIDE = ["Model", *(f"A long heading {number}" for number in range(7))]
BLOCKS = [
    MARKUP,
    Exhibit("scores", MARKUP, pd.DataFrame({MARKUP: ["=1+1", MARKUP], "share": [2 / 3, math.nan]})),
    Exhibit(
        "wide",
        "Many columns.",
        pd.DataFrame([["One for each serving beam", *[1234.5] * 7]], columns=WIDE),
    ),
]
CURVE = Exhibit("curve", MARKUP, pd.DataFrame({"x": [1], "y": [-0.5]}), labelled(MARKUP))
REPORT = Report("trial", MARKUP, {MARKUP: MARKUP}, {MARKUP: [*BLOCKS, CURVE]}, [MARKUP])


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    return write_report(REPORT, tmp_path_factory.mktemp("report") / "new" / "folder")


def test_users_text_stays_text_in_the_page(page):
    parsed = Page(page)
    assert "script" not in [tag for tag, _ in parsed.tags]
    assert [text.strip() for text in parsed.text].count(MARKUP) == 12
    assert f"Note: {MARKUP}" in summary_text(REPORT)


def test_a_phone_sees_every_column_and_figures_with_legible_text(page, browser):
    browser.open(page.as_uri(), width=390)
    browser.wait_for(".wide", "1,234.500")
    edges = "[...document.querySelectorAll('td')].map(cell => cell.getBoundingClientRect().right)"
    assert max(browser.value(edges)) <= 390
    assert browser.value("document.documentElement.scrollWidth") == 390
    last = "getComputedStyle(document.querySelector('.wide td:last-child'), '::before').content"
    assert browser.value(last) == f'"{WIDE[-1]}"'
    shown_px, drawn_px = browser.value("""{
        const [image] = document.images;
        image.decode().then(() => [image.width, image.naturalWidth]);
    }""")
    text_px = 10 / 72 * style.PHONE_DPI * shown_px / drawn_px
    assert text_px > 12


# Other tests' sockets may be collected during this one.
@pytest.mark.filterwarnings("error", "ignore::ResourceWarning")
def test_a_name_in_any_script_is_drawn_or_spelled_out(monkeypatch, caplog):
    render_png(labelled("東京\t\U0001f5fc"), narrow=False)
    monkeypatch.setattr(style, "FONTS", ("DejaVu Sans", "Absent Sans"))
    assert plain("東京/ü") == "[U+6771][U+4EAC]/ü"
    render_png(labelled("東京"), narrow=False)
    assert caplog.records == []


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
    assert list(progress([4, 5], "Fitting")) == [4, 5]
    printed = capsys.readouterr()
    assert printed.out == ""
    assert "Fitting" in printed.err

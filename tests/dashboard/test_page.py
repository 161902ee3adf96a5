"""What the page shows while all is well, in headless Chromium."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from semiblind.apps import APPS
from semiblind.dashboard import server
from semiblind.dashboard.board import Board
from tests.dashboard import browser as driver
from tests.dashboard.records import NOW, dead_letter, event, kpis, site, snapshot, ue

MARKUP = '<b>x</b><img src="/x">&lt;%{y}'
DASH = "\N{EN DASH}"


def first_tooltip(browser, figure):
    return browser.value(f"""{{
        const plot = document.querySelector('{figure} .plot');
        Plotly.Fx.hover(plot, [{{curveNumber: 0, pointNumber: 0}}]);
        plot.querySelector('.hoverlayer text').textContent;
    }}""")


def test_decoupling_shows_its_figures_its_rivals_its_past_and_its_marks(browser, stage):
    figures = {
        "labels": 200,
        "rivals": {"last_class": 0.97, "commonest_class": 0.4, "thresholds": 0.74},
        "asked_share": 0.06,
        "audits_asked": 900,
        "audits_received": 300,
        "switches_per_100": 4.2,
        "wrong_switch_rate": 0.031,
        "confusion": {"1": {"1": 120, "4": 7}, "3": {"3": 70, "2": 3}},
    }
    for step, accuracy in enumerate([0.96, 0.71, 0.95]):
        moving = {
            "accuracy": accuracy,
            "accuracy_interval": [accuracy - 0.04, accuracy + 0.02],
            "class_counts": {"1": 10**9 + step, "3": 3 * step},
            "audited_at": NOW - 5 + step,
        }
        stage.add(snapshot(NOW - 2 + step, **moving, **figures))
    stage.add(event(NOW - 1.5, "world_changed", description="a wall"))
    stage.add(event(NOW - 1, "window_reopened", reason="a fall"))
    browser.open(stage.address)
    browser.wait_for("#decoupling .map", "No positions")

    values = ["Blind", "95.0%", "97.0%", "300", "94.0%", "4.2", "10/s", "2.0 ms"]
    assert browser.text("#decoupling .tiles .value").split("\n") == values
    assert browser.text("#decoupling .main .note") == "91% to 97%\n200 audits"
    assert browser.text("#decoupling .warning .note") == (
        "Last measured class\nis ahead\nof 900 asked\nlast 3 s ago"
    )
    assert "3.1% wrong on 28 GHz" in browser.text("#decoupling .tiles")
    assert browser.lines("#decoupling .over-time") == {
        "semiblind": [0.96, 0.71, 0.95],
        "Last measured class": [0.97] * 3,
        "Commonest class": [0.4] * 3,
        "Fixed thresholds": [0.74] * 3,
    }
    assert [tops[-1] for tops in browser.lines("#decoupling .mix").values()] == [0.25, 0.25, 1, 1]
    confusion = [row.split()[1:] for row in browser.text(".confusion tr").split("\n")[1:]]
    assert confusion == [["120", "0", "0", "7"], ["0"] * 4, ["0", "3", "70", "0"], ["0"] * 4]
    assert browser.text("#decoupling .over-time .annotation text") == "world changed\nreopened"
    assert "a wall" in browser.text("#decoupling .events")
    assert browser.text("#status") == "Live"
    assert "semiblind run beams" in browser.text("#beams")

    stage.add(snapshot(NOW, withheld="most audits are ignored", **figures))
    browser.wait_for("#decoupling .notices", "Score withheld: most audits are ignored")
    assert browser.text("#decoupling .main .value") == DASH
    assert browser.problems == []
    assert {request[: len(stage.address)] for request in browser.requests} == {stage.address}


def test_a_worker_that_sends_no_rivals_is_shown_beside_its_baseline(browser, stage):
    layout = event(NOW, "layout", sites=[site("ap-0", 70, 0)])
    figures = {"accuracy": 0.9, "baseline_accuracy": 0.7, "mmwave_share": 0.1}
    stage.add(layout, snapshot(NOW, ues=[ue("a", 11, 5, "1"), ue("b", 22, 5, "3")], **figures))
    browser.open(stage.address)
    browser.wait_for("#decoupling .map", "ap-0")
    values = ["Blind", "90.0%", "70.0%", DASH, "90.0%", DASH, "10/s", "2.0 ms"]
    assert browser.text("#decoupling .tiles .value").split("\n") == values
    assert browser.lines(".over-time") == {"semiblind": [0.9], "Fixed thresholds": [0.7]}
    ues, sites = browser.value("document.querySelector('#decoupling .map .plot').data")
    assert (ues["x"], sites["x"], len(set(ues["marker"]["color"]))) == ([11, 22], [70], 2)
    assert browser.problems == []


def test_the_beam_chart_and_its_tile_mean_the_same_number_of_candidates(browser, stage):
    baselines = {"overlap": kpis({"1": 0.2, "3": 0.4}), "last_heard": kpis({"1": 0.1, "3": 0.3})}
    offered = {"accuracy": 0.97, "rivals": {"overlap": 0.8, "last_heard": 0.7}}
    own = kpis({"1": 0.6, "3": 0.9}) | offered | {"baselines": baselines}
    stage.add(snapshot(NOW, "s0", "beams", **own), snapshot(NOW, "s1", "beams"))
    browser.open(stage.address)

    def shown():
        tiles = browser.text("#beams :is(.main, .rival) .value").split()
        lines = browser.lines("#beams .over-time")
        return tiles, lines["semiblind"], lines["Beam overlap"]

    browser.wait_for("#beams .over-time", "Hit rate as offered over time")
    assert shown() == (["97.0%", "80.0%"], [0.97], [0.8])
    browser.value("{const s = document.querySelector('#beams select'); s.value = 2; s.onchange()}")
    browser.wait_for("#beams .over-time", "Hit rate, top 3 over time")
    assert shown() == (["90.0%", "40.0%"], [0.9], [0.4])
    curves = {"semiblind": [0.6, 0.9], "Beam overlap": [0.2, 0.4], "Last heard": [0.1, 0.3]}
    assert browser.lines("#beams .by-count") == curves

    browser.click("#beams button[value=s1]")
    browser.wait_for("#beams .by-count", "No score")
    assert browser.text("#beams .main .value") == DASH
    assert browser.problems == []


def test_ids_stay_text_in_the_page_in_labels_and_in_tooltips(browser, stage):
    texts = {"source": MARKUP, "withheld": MARKUP, "rivals": {MARKUP: 0.5}}
    for app in APPS:
        stage.add(
            event(NOW, "layout", MARKUP, app, sites=[site("<b>x</b>"), site(MARKUP, 50, 50)]),
            event(NOW, MARKUP, MARKUP, app, description=MARKUP),
            snapshot(NOW, MARKUP, app, ues=[ue(MARKUP, 9, 9, MARKUP)], **texts),
        )
    stage.add_letters(dead_letter(NOW, 0, MARKUP, MARKUP, MARKUP, key=MARKUP))
    browser.open(stage.address)
    for app in APPS:
        browser.wait_for(f"#{app} .map text", "<b>x</b>")
        counts = {"h3": 1, ".notices": 1, ".tiles": 2, ".events": 2, ".over-time .legend": 1}
        assert {part: browser.text(f"#{app} {part}").count(MARKUP) for part in counts} == counts
        assert first_tooltip(browser, f"#{app} .map").count(MARKUP) == 2
    assert browser.text("#dead-letters").count(MARKUP) == 4
    assert browser.value("document.querySelectorAll('main img').length") == 0
    assert browser.problems == []


def test_a_phone_needs_no_sideways_scrolling_and_can_search_many_scopes(browser, stage):
    names = [f"{'long' * 45}-{n}" for n in range(30)]
    stage.add(*(snapshot(NOW, name) for name in names))
    stage.add_letters(dead_letter(NOW, 0, "y" * 300, "x" * 300, "z" * 200, key="k" * 200))
    browser.open(stage.address, width=360)
    browser.wait_for("#decoupling .totals", "30 clusters")
    assert browser.value("document.documentElement.scrollWidth") == 360
    browser.type("#decoupling input", "-27")
    browser.wait_for("#decoupling .scopes", "-27")
    browser.click("#decoupling .scopes button")
    browser.wait_for("#decoupling h3", names[27])


def test_another_app_needs_only_its_description_and_a_module(monkeypatch):
    monkeypatch.setitem(APPS, "third", replace(APPS["beams"], charted=()))
    assert Board().view(NOW, {}).keys() >= {*APPS}
    for file in Path(server.__file__).parent.glob("**/*.[pjhc]*[ysl]"):
        if not file.name.startswith("app-"):
            assert not any(name in file.read_text().lower() for name in ("decoupl", "beam")), file


def test_a_page_from_another_origin_cannot_read_the_state(browser, stage):
    with server.serving(Board(), "127.0.0.1", 0) as other:
        # Plain text from a server of ours stands in for that page, since it carries no policy.
        browser.open(f"{other}missing")
        browser.wait_for("body", "404")
        attempt = "fetch({}).then(() => 'read', () => 'refused')"
        assert browser.value(attempt.format(json.dumps(f"{other}api/state"))) == "read"
        assert browser.value(attempt.format(json.dumps(f"{stage.address}api/state"))) == "refused"
        assert any("CORS" in str(problem) for problem in browser.problems)


def test_a_browser_that_cannot_start_says_why(tmp_path, monkeypatch):
    broken = tmp_path / "chromium"
    broken.write_text("#!/bin/sh\necho No usable sandbox >&2\n")
    broken.chmod(0o755)
    monkeypatch.setattr(driver, "find_chromium", lambda: broken)
    with pytest.raises(AssertionError, match="No usable sandbox"):
        driver.Browser(tmp_path)

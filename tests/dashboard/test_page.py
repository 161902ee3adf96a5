"""What the page shows while all is well, in headless Chromium."""

import json
from copy import copy
from itertools import pairwise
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


def tiles(browser, app):
    labels, values = (
        browser.text(f"#{app} .tiles {part}").split("\n") for part in ("dt", ".value")
    )
    return dict(zip(labels, values, strict=True))


def test_decoupling_shows_its_figures_its_rivals_its_past_and_its_marks(browser, stage):
    figures = {
        "labels": 200,
        "rivals": {"last_class": 0.97, "commonest_class": 0.4, "thresholds": 0.74},
        "asked_share": 0.06,
        "audits_asked": 900,
        "audits_received": 300,
        "parts": {"model": 0.81, "memory": 0.88},
        "gaps_per_100": 3.6,
        "switches_per_100": 4.2,
        "ping_pongs_per_100": 0.7,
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

    assert tiles(browser, "decoupling") == {
        "Phase": "Blind",
        "Accuracy": "95.0%",
        "Best simple rule": "97.0%",
        "Model alone": "81.0%",
        "Memory alone": "88.0%",
        "Audits received": "300",
        "Measuring saved": "94.0%",
        "Measurement gaps": "3.6",
        "Class switches": "4.2",
        "Ping-pongs": "0.7",
        "Decisions": "10/s",
        "Latency, median": "2.0 ms",
    }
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
    assert "The world changed" in browser.text("#decoupling .notices")
    assert browser.text("#status") == "Live"
    assert "semiblind run beams" in browser.text("#beams")

    stage.add(snapshot(NOW, withheld="most audits are ignored", **figures))
    browser.wait_for("#decoupling .notices", "Score withheld: most audits are ignored")
    assert browser.text("#decoupling .main .value") == DASH
    stage.add(snapshot(NOW, withheld="ignored", **figures | {"labels": 200, "confusion": {}}))
    browser.wait_for("#decoupling .confusion", "Score withheld")
    assert browser.problems == []
    assert {request[: len(stage.address)] for request in browser.requests} == {stage.address}


def test_beams_show_what_they_save_and_how_needed_hand_overs_go(browser, stage):
    cost = {"beams_measured": 4, "beams_known": 64, "asked_share": 0.02, "ping_pongs_per_100": 1.5}
    stage.add(snapshot(NOW, "s0", "beams", needed=kpis({"1": 0.5, "3": 0.8}), **cost))
    browser.open(stage.address)
    browser.wait_for("#beams .tiles", "4.0 of 64 beams per request")
    wanted = {"Measuring saved": "93.8%", "Sweeps asked": "2.0%", "Ping-pongs": "1.5"}
    assert tiles(browser, "beams").items() >= (wanted | {"Needed hand-overs": "80.0%"}).items()
    browser.value("{const s = document.querySelector('#beams select'); s.value = 1; s.onchange()}")
    browser.wait_for("#beams .tiles", "hit rate, top 1")
    assert tiles(browser, "beams")["Needed hand-overs"] == "50.0%"


def test_failures_and_a_doubtful_import_are_told_in_words(browser, stage):
    held_up = "a sender's open transaction has held up partition 2"
    stage.add(
        snapshot(NOW - 1, lag_s=12, held_up=held_up),
        event(NOW - 1, "model_imported", warning="The model knows only 1 of the 5 APs"),
        event(NOW - 1, "learner_failed", reason="it divided by zero"),
    )
    browser.open(stage.address)
    browser.wait_for("#decoupling .notices", "open transaction has held up partition 2")
    events = browser.text("#decoupling .events")
    assert "Model importedThe model knows only 1 of the 5 APs" in events
    assert "Learner failed, and was put backit divided by zero" in events

    stage.add(event(NOW, "state_unusable", reason="its learner failed 10 times"))
    stage.now += 60
    browser.wait_for("#status", "Stale")
    assert browser.text("#decoupling .notices") == (
        "Quarantined, so its input goes to the dead letters: its learner failed 10 times"
    )
    assert "saved state" not in browser.text("#decoupling").lower()


def test_an_idle_scope_is_not_told_to_send_positions(browser, stage):
    stage.add(snapshot(NOW, answers_per_s=0))
    browser.open(stage.address)
    browser.wait_for("#decoupling .map", "No traffic lately")


@pytest.mark.parametrize("width", [360, 700, 1280])
def test_the_labels_of_the_maps_axis_keep_apart(browser, stage, width):
    places = {"a": (-1200, 2400), "b": (-70, 140), "c": (512_300, 450), "d": (-9000, 9900)}
    for name, (west_m, span_m) in places.items():
        stage.add(snapshot(NOW, name, ues=[ue("west", west_m), ue("east", west_m + span_m)]))
    browser.open(stage.address, width=width)
    for name in places:
        browser.wait_for(".scopes", name)
        browser.click(f"button[value={name}]")
        browser.wait_for("#decoupling h3", f"Cluster {name}")
        edges = browser.value("""[...document.querySelectorAll('.map .xtick text')]
            .map(label => label.getBoundingClientRect()).map(box => [box.left, box.right])""")
        assert len(edges) > 1
        assert all(right + 8 < left for (_, right), (left, _) in pairwise(sorted(edges))), name


def test_the_map_shows_sites_and_ues_by_their_class(browser, stage):
    layout = event(NOW, "layout", sites=[site("ap-0", 70, 0)])
    stage.add(layout, snapshot(NOW, ues=[ue("a", 11, 5, "1"), ue("b", 22, 5, "3")]))
    browser.open(stage.address)
    browser.wait_for("#decoupling .map", "ap-0")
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
    texts = {"source": MARKUP, "withheld": MARKUP, "held_up": MARKUP, "rivals": {MARKUP: 0.5}}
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
        counts = {"h3": 1, ".notices": 2, ".tiles": 2, ".events": 2, ".over-time .legend": 1}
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
    monkeypatch.setitem(APPS, "third", copy(APPS["beams"]))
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

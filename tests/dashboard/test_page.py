"""The page in headless Chromium, served from a board that the tests fill."""

import json
import time

import pytest

from semiblind.dashboard.board import Board
from semiblind.dashboard.server import serving
from tests.dashboard.records import dead_letter, event, kpis, site, snapshot, ue

MARKUP = '<b>x</b><img src="/x">&lt;%{y}'


@pytest.fixture
def board():
    board = Board()
    board.problem = None
    return board


@pytest.fixture
def address(board):
    with serving(board, "127.0.0.1", 0) as address:
        yield address


def add(board, *records):
    """Heard in the future, so that a slow machine does not make them stale."""
    for record in records:
        board.add_metric(record, time.time() + 600)


def lines(browser, figure):
    traces = browser.value(f"document.querySelector('{figure} .plot').data")
    return {t["name"]: [y for y in t["y"] if y is not None] for t in traces if "name" in t}


def first_tooltip(browser, figure):
    return browser.value(f"""{{
        const plot = document.querySelector('{figure} .plot');
        Plotly.Fx.hover(plot, [{{curveNumber: 0, pointNumber: 0}}]);
        plot.querySelector('.hoverlayer text').textContent;
    }}""")


def test_decoupling_shows_its_figures_its_past_and_its_marks(browser, board, address):
    now = time.time()
    figures = {"phase": "blind", "source": "svm", "labels": 200, "mmwave_share": 0.06}
    for step, accuracy in enumerate([0.96, 0.71, 0.95]):
        add(
            board,
            snapshot(
                now - 2 + step,
                accuracy=accuracy,
                accuracy_interval=[accuracy - 0.04, accuracy + 0.02],
                baseline_accuracy=0.74,
                class_counts={"1": step, "3": 3 * step},
                **figures,
            ),
        )
    add(board, event(now - 1.5, "world_changed", description="a wall"))
    add(board, event(now - 1, "window_reopened", reason="a fall"))
    browser.open(address)
    browser.wait_for("#decoupling .map", "No positions")

    tiles = browser.text("#decoupling .tiles .value").split("\n")
    assert tiles == ["Blind", "95.0%", "74.0%", "94.0%", "10/s", "2.0 ms"]
    assert "91% to 97% · 200 audits" in browser.text("#decoupling .tiles")
    assert lines(browser, "#decoupling .over-time") == {
        "semiblind": [0.96, 0.71, 0.95],
        "Fixed thresholds": [0.74] * 3,
    }
    stacked = lines(browser, "#decoupling .second")
    assert [tops[-1] for tops in stacked.values()] == [0.25, 0.25, 1, 1]
    assert browser.text("#decoupling .over-time .annotation text") == "world changed\nreopened"
    assert "a wall" in browser.text("#decoupling .events")
    assert browser.text("#status") == "Live"
    assert "semiblind run beams" in browser.text("#beams")
    assert browser.problems == []
    assert {request[: len(address)] for request in browser.requests} == {address}


def test_beams_are_drawn_against_both_baselines_for_the_chosen_site(browser, board, address):
    baselines = {"overlap": kpis({"1": 0.2, "3": 0.4}), "average_rsrp": kpis({"1": 0.1, "3": 0.3})}
    own = kpis({"1": 0.6, "3": 0.9}) | {"baselines": baselines, "beams_measured": 11.26}
    add(board, snapshot(time.time(), "s0", "beams"), snapshot(time.time(), "s1", "beams", **own))
    browser.open(address)
    browser.wait_for("#beams .second", "No audits yet")
    assert browser.text("#beams .main .value") == "\N{EN DASH}"

    browser.value("document.querySelector('#beams button[value=s1]').click()")
    browser.wait_for("#beams .tiles", "11.3")
    curves = {"semiblind": [0.6, 0.9], "Beam overlap": [0.2, 0.4], "Average RSRP": [0.1, 0.3]}
    assert lines(browser, "#beams .second") == curves
    assert lines(browser, "#beams .over-time") == {name: c[1:] for name, c in curves.items()}
    assert browser.problems == []


def test_ues_move_on_the_map_and_take_their_decision_s_colour(browser, board, address):
    def dots(x_m, decision):
        add(board, snapshot(time.time(), ues=[ue("ue-1", x_m, 5, decision)], answers_per_s=x_m))
        browser.wait_for("#decoupling .tiles", f"{x_m}/s")
        ues, sites = browser.value("document.querySelector('#decoupling .map .plot').data")
        assert (ues["x"], sites["x"]) == ([x_m], [70])
        return ues["marker"]["color"]

    add(board, event(time.time(), "layout", sites=[site("ap-0", 70, 0)]))
    browser.open(address)
    assert dots(11, "1") != dots(22, "3")


def test_ids_stay_text_in_the_page_in_labels_and_in_tooltips(browser, board, address):
    now = time.time()
    for app in ("decoupling", "beams"):
        add(
            board,
            event(now, "layout", MARKUP, app, sites=[site("<b>x</b>"), site(MARKUP, 50, 50)]),
            event(now, MARKUP, MARKUP, app, description=MARKUP),
            snapshot(
                now, MARKUP, app, phase="blind", source=MARKUP, ues=[ue(MARKUP, 9, 9, MARKUP)]
            ),
        )
    board.add_dead_letters([dead_letter(now, 0, MARKUP, MARKUP, MARKUP)], 1)
    browser.open(address)
    for app in ("#decoupling", "#beams"):
        browser.wait_for(f"{app} .map text", "<b>x</b>")
        assert browser.text(f"{app} .scopes b") == MARKUP
        assert browser.text(f"{app} .tiles").count(MARKUP) == 2
        assert browser.text(f"{app} .events").count(MARKUP) == 2
        assert first_tooltip(browser, f"{app} .map").count(MARKUP) == 2
    assert browser.text("#dead-letters").count(MARKUP) == 3
    assert browser.value("document.querySelectorAll('main img').length") == 0
    assert browser.problems == []


def test_the_page_says_when_it_is_stale_and_finds_a_restarted_server(browser, board):
    board.add_metric(snapshot(time.time() - 600), time.time(), live=False)
    with serving(board, "127.0.0.1", 0) as address:
        browser.open(address)
        browser.wait_for("#decoupling .silence", "nothing from cluster centre for 10 min")
        assert browser.text("#status") == "Stale for 10 min"
    browser.wait_for("#status", "Reconnecting")
    add(board, snapshot(time.time()))
    with serving(board, "127.0.0.1", int(address.strip("/").rpartition(":")[2])):
        browser.wait_for("#status", "Live")
        assert browser.text("#decoupling .silence") == ""


def test_a_phone_needs_no_sideways_scrolling_and_can_search_many_scopes(browser, board, address):
    names = [f"{'long' * 45}-{n}" for n in range(30)]
    add(board, *(snapshot(time.time(), name) for name in names))
    board.add_dead_letters([dead_letter(time.time(), 0, "y" * 300, "x" * 300, "z" * 200)], 1)
    browser.open(address, width=360)
    browser.wait_for("#decoupling .totals", "30 clusters")
    assert browser.value("document.documentElement.scrollWidth") == 360
    browser.value("document.querySelector('#decoupling input').focus()")
    browser.call("Input.insertText", text="-27")
    browser.wait_for("#decoupling .tiles", names[27])


def test_a_page_from_another_origin_cannot_read_the_state(browser, address):
    with serving(Board(), "127.0.0.1", 0) as other:
        # Plain text from a server of ours stands in for that page, since it carries no policy.
        browser.open(f"{other}missing")
        browser.wait_for("body", "404")
        attempt = "fetch({}).then(() => 'read', () => 'refused')"
        assert browser.value(attempt.format(json.dumps(f"{other}api/state"))) == "read"
        assert browser.value(attempt.format(json.dumps(f"{address}api/state"))) == "refused"
        assert any("CORS" in str(problem) for problem in browser.problems)

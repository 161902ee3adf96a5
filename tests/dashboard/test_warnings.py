"""When something is wrong, the page says so and shows no old figure as new."""

import json

import pytest
from pydantic import ValidationError

from semiblind.contracts.beams import REQUEST
from semiblind.contracts.decoupling import REPORT
from semiblind.contracts.faults import explain
from semiblind.dashboard.board import Board
from semiblind.dashboard.server import serving
from tests.dashboard.records import NOW, dead_letter, event, snapshot

CLUSTERS = [f"c{number}" for number in range(24)]


def listed(browser):
    return browser.value("[...document.querySelectorAll('.scopes button')].map(b => b.value)")


def is_green(browser):
    return browser.value("document.getElementById('status').className") == "live"


def refused(schema, offset, text):
    """The letter that a worker writes for this text."""
    try:
        schema.validate_json(text)
    except ValidationError as error:
        return dead_letter(NOW, offset, explain(error), text)


def test_a_link_to_a_mistyped_or_forgotten_scope_gets_a_notice(browser, stage):
    stage.add(snapshot(NOW, "centre", accuracy=0.9), snapshot(NOW, "mall", accuracy=0.8))
    browser.open(f"{stage.address}?decoupling=center")
    browser.wait_for("#decoupling .missing", "There is no cluster “center”")
    assert browser.text("#decoupling .tiles") == ""

    browser.click("button[value=centre]")
    browser.wait_for("#decoupling .tiles", "90.0%")
    assert browser.text("#decoupling .missing") == ""
    stage.add(event(NOW, "command_done", "centre", action="forget"))
    browser.wait_for("#decoupling .missing", "There is no cluster “centre”")
    assert (browser.text("#decoupling .tiles"), listed(browser)) == ("", ["mall"])


def test_when_one_of_two_workers_dies_its_clusters_come_first_and_the_panel_stays(browser, stage):
    def publish(clusters, worker):
        stage.add(*(snapshot(stage.now, name, accuracy=0.9, worker=worker) for name in clusters))

    publish(CLUSTERS[::2], "one:1")
    publish(CLUSTERS[1::2], "two:2")
    browser.open(stage.address)
    browser.wait_for("#decoupling h3", "Cluster c0")
    assert is_green(browser)

    stage.now += 20
    publish(CLUSTERS[1::2], "two:2")
    browser.wait_for("#status", "12 of 24 clusters stale")
    assert not is_green(browser)
    assert browser.text("#decoupling h3") == "Cluster c0"
    assert "for 20 s. Its worker, one:1, may have stopped" in browser.text("#decoupling .notices")
    assert listed(browser) == CLUSTERS[::2] + CLUSTERS[1::2]
    browser.click(".states button[value=stale]")
    browser.wait_for(".states [aria-pressed=true]", "12 stale")
    assert listed(browser) == CLUSTERS[::2]


def test_a_suspended_dashboard_or_a_hidden_tab_gives_the_true_age(browser, stage):
    def forty_seconds_pass():
        stage.awake.clear()
        stage.now += 40
        browser.value("{const earlier = Date.now; Date.now = () => earlier() + 40000}")

    stage.add(snapshot(NOW, audits_asked=9, audits_received=9, audited_at=NOW))
    browser.open(stage.address)
    browser.wait_for("#status", "Live")
    forty_seconds_pass()
    browser.wait_for("#status", "These figures are 4")
    assert "last 4" in browser.text("#decoupling .audits")

    # What it then reads was written while it slept.
    stage.board.add_metric(snapshot(NOW + 1), stage.now, after=NOW)
    stage.awake.set()
    browser.wait_for("#status", "Stale for 39 s")

    stage.add(snapshot(stage.now))
    browser.wait_for("#status", "Live")
    browser.set_hidden(True)
    browser.wait_for("#status", "Paused")
    forty_seconds_pass()
    browser.set_hidden(False)
    browser.wait_for("#status", "These figures are 4")


def test_when_only_the_traffic_stops_the_accuracy_line_ends(browser, stage):
    figures = {"accuracy": 0.9, "audits_asked": 9, "audits_received": 9}
    for ago in range(45, -1, -1):
        last = NOW - max(ago, 40)
        times = {"audited_at": last, "answered_at": last, "answers_per_s": 10 * (ago >= 40)}
        stage.add(snapshot(NOW - ago, **figures, **times))
    browser.open(stage.address)
    browser.wait_for("#status", "No decoupling traffic for 40 s")
    assert "last 40 s ago" in browser.text("#decoupling .audits")
    assert browser.lines("#decoupling .over-time")["semiblind"] == [0.9] * 6


def test_records_that_come_again_after_a_broker_restart_change_nothing(browser, stage):
    metrics = [snapshot(NOW - 9, "gone"), event(NOW - 8, "command_done", "gone", action="forget")]
    metrics += [snapshot(NOW - 3 + step, accuracy=0.5 + step / 8) for step in range(4)]
    letters = [dead_letter(NOW - 9, 0, "older"), dead_letter(NOW - 1, 1, "newer")]
    stage.add(*metrics)
    stage.add_letters(*letters)
    browser.open(stage.address)
    browser.wait_for("#decoupling .main", "87.5%")

    stage.add(metrics[0], *metrics[2:4], snapshot(NOW, "s0", "beams"))
    stage.add_letters(letters[0], dead_letter(NOW, 0, "older"))
    browser.wait_for("#beams h3", "s0")
    assert listed(browser) == ["centre", "s0"]
    assert browser.text("#decoupling .main .value") == "87.5%"
    assert browser.lines("#decoupling .over-time")["semiblind"] == [0.5, 0.625, 0.75, 0.875]
    assert browser.text("#dead-letters .reason") == "newer\nolder"
    assert browser.text("#dead-letters .count") == "1 letter\n1 letter"


def test_a_dead_letter_shows_the_place_of_its_fault(browser, stage):
    start = '{"id": "東京", "note": "'.encode().ljust(210, b"x").decode()
    request = {"id": "1", "time": 1, "site": "s0", "ue": "serving_beam", "serving_beam": "7"}
    stage.add_letters(
        refused(REPORT, 0, start + '", ;"ue": "a"}'),
        refused(REQUEST, 1, json.dumps(request | {"serving_rsrp_dbm": -80})),
    )
    browser.open(stage.address, width=390)
    browser.wait_for("#dead-letters", "column 214")
    assert browser.text("#dead-letters mark") == '"serving_beam"\n;'
    assert browser.value("""[...document.querySelectorAll('mark')].every(
        mark => mark.getBoundingClientRect().right <= 390)""")
    reasons = browser.text("#dead-letters .reason")
    assert "<site>/<beam>" in reasons
    assert "[^/]" not in reasons


def test_my_dead_letter_can_be_found_in_another_senders_flood(browser, stage):
    def typo(offset, key):
        reason = f"Invalid JSON: expected value at line 1 column {offset}"
        return dead_letter(NOW, offset, reason, f"from {key}", key=key)

    stage.add_letters(dead_letter(NOW - 9, 0, "ue: Field required"), typo(1, "mine"))
    stage.add_letters(*(typo(offset, "theirs") for offset in range(2, 5001)))
    browser.open(stage.address)
    browser.wait_for("#dead-letters", "5,001 records")
    assert browser.text("#dead-letters .count") == "5,000 letters\n1 letter"
    assert "ue: Field required" in browser.text("#dead-letters")
    browser.type("#dead-letters input", "MINE")
    browser.wait_for("#dead-letters code", "from mine")


def test_a_letter_is_found_by_text_that_its_sender_escaped(browser, stage):
    sent = json.dumps({"ue": "端末-\N{TOKYO TOWER}"})
    stage.add_letters(dead_letter(NOW - 1, 0, value=sent), dead_letter(NOW, 1, value="other"))
    browser.open(stage.address)
    browser.wait_for("#dead-letters code", "other")
    browser.type("#dead-letters input", "端末-\N{TOKYO TOWER}")
    browser.wait_for("#dead-letters code", sent)
    browser.type("#dead-letters input", "?")
    browser.wait_for("#dead-letters .totals", "No letter on the topic matches")
    stage.add_letters(dead_letter(NOW, 2, value="端末-\N{TOKYO TOWER}?"))
    browser.wait_for("#dead-letters .place", "offset 2")


def test_when_traffic_to_30_clusters_stops_the_page_says_so_after_10_s(browser, stage):
    last = {"answered_at": NOW, "next_within_s": 30}
    stage.add(*(snapshot(NOW, f"c{number}", **last) for number in range(30)))
    stage.board.add_ends("decoupling", 900, 900, NOW)
    stage.now += 9
    browser.open(stage.address)
    browser.wait_for("#decoupling .totals", "300 decisions/s")
    assert is_green(browser)

    stage.now += 2
    stage.board.add_ends("decoupling", 900, 900, stage.now)
    browser.wait_for("#status", "No decoupling traffic for 11 s")
    assert "· 0 decisions/s" in browser.text("#decoupling .totals")
    assert "0/s" in browser.text("#decoupling .value").split()

    # A slow scope's snapshots are as far apart, while its traffic goes on.
    stage.board.add_ends("decoupling", 930, 930, stage.now)
    browser.wait_for("#status", "Live")


def test_the_top_of_the_page_says_when_all_input_is_refused(browser, stage):
    malformed = {"topic": "semiblind.decoupling.reports"}
    stage.add_letters(dead_letter(NOW, 0, **malformed))
    browser.open(stage.address)
    browser.wait_for("#status", "All decoupling input is refused")

    stage.add(snapshot(NOW, answered_at=NOW, next_within_s=30))
    browser.wait_for("#status", "Live")
    stage.now += 20
    stage.add(snapshot(stage.now, answered_at=NOW, answers_per_s=0))
    stage.add_letters(dead_letter(stage.now, 1, **malformed))
    browser.wait_for("#status", "All decoupling input is refused")


def test_a_reload_or_a_copy_of_the_address_shows_the_scope_that_the_page_opened_on(browser, stage):
    stage.add(snapshot(NOW, "a", accuracy=0.5), snapshot(NOW, "b", accuracy=0.9))
    browser.open(stage.address)
    browser.wait_for("#decoupling h3", "Cluster a")
    stage.add(snapshot(NOW, "b", accuracy=0.1))
    browser.open(browser.value("location.href"))
    browser.wait_for(".scopes .worst", "10%")
    assert browser.text("#decoupling h3") == "Cluster a"


@pytest.mark.parametrize(("phase", "state"), [("training", "training"), ("blind", "unscored")])
def test_the_worst_of_30_scopes_stays_at_the_top_without_its_score(browser, stage, phase, state):
    stage.add(*(snapshot(NOW, f"c{n}", accuracy=0.4 if n == 17 else 0.9) for n in range(30)))
    browser.open(f"{stage.address}?decoupling=c0")
    browser.wait_for(".scopes .worst", "40%")
    stage.add(snapshot(NOW, "c17", phase=phase))
    browser.wait_for(".states", f"1 {state}")
    assert listed(browser)[0] == "c17"
    assert browser.text(".scopes .worst span") == f"{state}, lowest"


def test_the_worst_of_24_scopes_comes_first_and_long_names_differ(browser, stage):
    names = [f"metropolitan-region-north-{number:02}-macro-layer-indoor" for number in range(24)]
    stage.add(*(snapshot(NOW, n, accuracy=0.4 if "17" in n else 0.9) for n in names))
    browser.open(stage.address)
    browser.wait_for("#decoupling h3", names[17])
    assert listed(browser)[0] == names[17]
    assert browser.text(".scopes .worst[aria-pressed=true] span") == "40%, lowest"
    labels = browser.text(".scopes b").split("\n")
    assert len(set(labels)) == 24
    assert labels[0] == "metropolitan…north-17…"


def test_a_worker_that_falls_behind_is_a_warning(browser, stage):
    stage.add(snapshot(NOW, "a", lag_s=40), snapshot(NOW, "b", lag_s=0.2))
    browser.open(stage.address)
    browser.wait_for("#status", "1 of 2 clusters behind, by up to 40 s")
    assert not is_green(browser)
    assert "input waits 40 s" in browser.text("#decoupling .notices")


def test_the_page_finds_a_restarted_server(browser):
    board = Board()
    with serving(board, "127.0.0.1", 0) as address:
        browser.open(address)
        browser.wait_for("#status", "Connecting to Kafka")
    browser.wait_for("#status", "Reconnecting")
    board.problem = None
    with serving(board, "127.0.0.1", int(address.strip("/").rpartition(":")[2])):
        browser.wait_for("#status", "Waiting for the first metrics")

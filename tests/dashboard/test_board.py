import json

import pytest

from semiblind.dashboard.board import MAX_SCOPES, Board
from semiblind.dashboard.view import Choice
from tests.dashboard.records import dead_letter, event, site, snapshot, ue

NOW = 1_800_000_000.0


def board_of(*records, live=False):
    board = Board()
    for record in records:
        board.add_metric(record, NOW, live)
    return board


def shown(board, now=NOW, **choice):
    return board.view(now, Choice(**choice), Choice())


def test_history_is_the_last_ten_minutes_in_order_however_often_it_is_read():
    records = [snapshot(NOW - ago, accuracy=ago / 1000) for ago in range(999, -1, -1)]
    records += [event(NOW - 700, "window_closed"), event(NOW - 5, "window_reopened", reason="why")]
    chosen = shown(board_of(*records, *records))["decoupling"]["chosen"]
    assert chosen["history"]["time"] == [NOW - ago for ago in range(599, -1, -1)]
    assert chosen["history"]["accuracy"] == [ago / 1000 for ago in range(599, -1, -1)]
    assert chosen["marks"] == [{"time": NOW - 5, "event": "window_reopened", "text": "why"}]


def test_constant_retraining_does_not_crowd_out_a_change_in_the_world():
    routine = [
        event(NOW - 100 + tenth / 10, name)
        for tenth in range(1000)
        for name in ("model_promoted", "model_rejected")
    ]
    board = board_of(event(NOW - 200, "world_changed"), *routine, snapshot(NOW))
    chosen = shown(board)["decoupling"]["chosen"]
    assert [mark["event"] for mark in chosen["marks"]] == ["world_changed"]
    assert len(chosen["retrained"]) == 100


def test_the_mix_counts_new_decisions_and_leaves_out_a_step_back():
    counts = [1000, 1007, 900, 903]
    records = [snapshot(NOW - 9 + at, class_counts={"2": n}) for at, n in enumerate(counts)]
    history = shown(board_of(*records))["decoupling"]["chosen"]["history"]
    assert history["class_2"] == [None, 7, None, 3]


def test_a_silent_scope_is_stale_and_adds_nothing_to_the_rate():
    board = board_of(snapshot(NOW - 60, "a", answers_per_s=5), snapshot(NOW, "b", answers_per_s=7))
    view = shown(board)["decoupling"]
    assert {each["scope"]: each["stale"] for each in view["listed"]} == {"a": True, "b": False}
    assert view["answers_per_s"] == 7
    assert view["chosen"]["latest"]["scope"] == "b"


@pytest.mark.parametrize("error_s", [-3600, 3600])
def test_a_wrong_clock_makes_a_worker_neither_stale_nor_immortal(error_s):
    board = board_of(snapshot(NOW + error_s), live=True)
    assert not shown(board)["decoupling"]["chosen"]["stale"]
    assert shown(board, now=NOW + 10)["decoupling"]["chosen"]["stale"]


def test_a_forgotten_scope_leaves_the_page():
    board = board_of(snapshot(NOW), event(NOW, "command_done", action="forget"))
    assert shown(board)["decoupling"] is None


@pytest.mark.parametrize(
    "record",
    [
        None,
        b"\xff\x00",
        b"[" * 10_000,
        b'{"kind": "snapshot", "app": "other"}',
        snapshot(NOW, accuracy=float("nan")),
        snapshot(NOW, accuracy_interval=[0.5]),
        snapshot(NOW, class_counts={"1": 10**400}),
        snapshot(NOW, scope="x" * 201),
        snapshot(NOW, ues=[ue("x" * 100_000)]),
        event(NOW, "layout"),
        event(NOW, "layout", sites=[{"name": "ap", "x_m": "far"}]),
    ],
    ids=lambda record: repr(record)[-30:],
)
def test_a_record_that_makes_no_sense_is_counted_and_changes_nothing(record):
    good = event(NOW, "layout", sites=[site("ap")]), snapshot(NOW, accuracy=0.5)
    assert shown(board_of(*good, record)) == shown(board_of(*good)) | {"skipped": 1}


def test_of_a_thousand_scopes_the_least_accurate_are_listed_and_any_can_be_found():
    ues = [ue(f"ue-{n}") for n in range(50)]
    board = Board()
    for n in range(1000):
        board.add_metric(event(NOW, "layout", f"c{n}", sites=[site(f"ap{n}", x_m=n)]), NOW)
        board.add_metric(snapshot(NOW, f"c{n}", accuracy=1 - n / 1000, ues=ues), NOW)
    view = shown(board, scope="c500")["decoupling"]
    assert [each["scope"] for each in view["listed"]] == [f"c{n}" for n in range(988, 1000)]
    assert {each["scope"] for each in view["map"]} == {f"c{n}" for n in range(491, 510)}
    assert len(json.dumps(view)) < 100_000
    assert shown(board, search="C123")["decoupling"]["chosen"]["latest"]["scope"] == "c123"


def test_a_scope_without_a_layout_shares_no_map_because_its_origin_is_its_own():
    board = board_of(
        event(NOW, "layout", "a", sites=[site("ap")]), *(snapshot(NOW, n) for n in "ab")
    )
    for name in "ab":
        assert [each["scope"] for each in shown(board, scope=name)["decoupling"]["map"]] == [name]


def test_endless_new_scopes_displace_silent_ones_only():
    board = Board()
    for n in range(MAX_SCOPES + 500):
        board.add_metric(snapshot(NOW, "steady" if n % 100 == 0 else f"c{n}"), NOW)
    assert shown(board)["decoupling"]["scopes"] == MAX_SCOPES
    assert shown(board, search="steady")["decoupling"]["found"] == 1


def test_only_the_latest_dead_letters_are_kept_shortened_and_once():
    board = Board()
    letters = [dead_letter(NOW, offset, value="x" * 60_000) for offset in range(20)]
    board.add_dead_letters([*letters, None, b"foreign"], written=22)
    board.add_dead_letters(letters[-2:], written=22)
    view = shown(board)["dead_letters"]
    assert [letter["offset"] for letter in view["latest"]] == list(range(19, 11, -1))
    assert len(json.dumps(view)) < 5000

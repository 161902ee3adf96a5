import json

import pytest

from semiblind.dashboard.board import MAX_SCOPES, Board
from semiblind.dashboard.feed import Cursor
from semiblind.dashboard.letters import MAX_GROUPS, SHOWN_GROUPS
from semiblind.kafka.reader import ReadError
from tests.dashboard.records import NOW, dead_letter, event, site, snapshot, ue
from tests.support.system import until


def board_of(*records, after=0.0):
    board = Board()
    for record in records:
        board.add_metric(record, NOW, after)
    return board


def shown(board, now=NOW, scope="", search=""):
    return board.view(now, {"decoupling": scope, "decoupling_search": search})


def states(board, now=NOW):
    return {each["scope"]: each["state"] for each in shown(board, now)["decoupling"]["listed"]}


def letters_of(*letters):
    board = Board()
    for letter in letters:
        board.add_dead_letter(letter, NOW)
    return board.view(NOW, {})["dead_letters"]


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


def test_a_silent_scope_is_stale_and_adds_nothing_to_the_rate():
    board = board_of(snapshot(NOW - 60, "a", answers_per_s=5), snapshot(NOW, "b", answers_per_s=7))
    view = shown(board)["decoupling"]
    assert states(board) == {"a": "stale", "b": "unscored"}
    assert (view["answers_per_s"], view["chosen"]["latest"]["scope"]) == (7, "b")


def test_a_quiet_scope_is_stale_only_when_its_worker_breaks_its_promise():
    quiet = {"answers_per_s": 0, "answered_at": NOW}
    board = board_of(
        snapshot(NOW, "slow", next_within_s=20, answered_at=NOW),
        snapshot(NOW, "quiet", next_within_s=30, **quiet),
        snapshot(NOW, "blank", next_within_s=None, lag_s=40, **quiet),
    )
    assert states(board, NOW + 20) == {"slow": "unscored", "quiet": "idle", "blank": "idle"}
    assert states(board, NOW + 40) == {"slow": "stale", "quiet": "stale", "blank": "idle"}


def test_a_snapshot_without_its_optional_fields_is_shown():
    bare = json.loads(snapshot(NOW, accuracy=0.5))
    del bare["answered_at"], bare["audited_at"]
    assert states(board_of(*[json.dumps(bare).encode()] * 2)) == {"centre": "scored"}


@pytest.mark.parametrize("error_s", [-3600, 3600])
def test_a_wrong_clock_makes_a_worker_neither_stale_nor_immortal(error_s):
    board = board_of(snapshot(NOW + error_s, audited_at=NOW + error_s - 7), after=NOW - 1)
    assert states(board) == {"centre": "unscored"}
    assert states(board, NOW + 10) == {"centre": "stale"}
    assert shown(board)["decoupling"]["chosen"]["audited_at"] == pytest.approx(NOW - 7, abs=1)


def test_a_cursor_knows_when_a_record_did_not_exist_yet_and_skips_a_long_backlog():
    cursor = Cursor()
    assert cursor.note_end(100, asked_at=10.0, backlog=2)
    assert not cursor.note_end(100, asked_at=11.0, backlog=2)
    assert [cursor.take(offset) for offset in (98, 99, 100)] == [0, 0, 11]
    assert not cursor.note_end(103, asked_at=51.0, backlog=2)
    assert [cursor.take(offset) for offset in (101, 102, 103)] == [11, 11, 51]
    assert cursor.note_end(1, asked_at=60.0, backlog=2)
    assert (cursor.next, cursor.take(0)) == (0, 0)


@pytest.mark.parametrize("name", ["command_done", "scope_dropped"])
def test_a_forgotten_scope_leaves_the_page_until_it_begins_anew(name):
    records = [snapshot(NOW - 9, accuracy=0.5), event(NOW - 8, name, action="forget")]
    assert shown(board_of(*records))["decoupling"] is None
    assert shown(board_of(*reversed(records), after=NOW - 1))["decoupling"] is None
    again = board_of(*records, snapshot(NOW, accuracy=0.75), *records)
    assert shown(again)["decoupling"]["chosen"]["history"]["accuracy"] == [0.75]


@pytest.mark.parametrize(
    "record",
    [
        None,
        b"\xff\x00",
        b"[" * 10_000,
        b'{"kind": "snapshot", "app": "other"}',
        snapshot(NOW, accuracy=float("nan")),
        snapshot(NOW, accuracy_interval=[0.5]),
        snapshot(NOW, answered_at=NOW + 1, class_counts={"1": 10**400}),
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
    assert [each["scope"] for each in view["listed"]] == [
        f"c{n}" for n in (*range(999, 975, -1), 500)
    ]
    assert {each["scope"] for each in view["chosen"]["map"]} == {f"c{n}" for n in range(491, 510)}
    assert len(json.dumps(view)) < 100_000
    assert shown(board, search="C123")["decoupling"]["chosen"]["latest"]["scope"] == "c123"


def test_stale_scopes_and_inaccurate_ones_do_not_crowd_each_other_out():
    stale = [snapshot(NOW - 60, f"old{n}") for n in range(50)]
    board = board_of(*stale, *(snapshot(NOW, f"c{n}", accuracy=n / 50) for n in range(50)))
    assert list(states(board)) == [f"{kind}{n}" for kind in ("old", "c") for n in range(12)]


def test_a_scope_without_a_layout_shares_no_map_because_its_origin_is_its_own():
    board = board_of(
        event(NOW, "layout", "a", sites=[site("ap")]), *(snapshot(NOW, n) for n in "ab")
    )
    for name in "ab":
        drawn = shown(board, scope=name)["decoupling"]["chosen"]["map"]
        assert [each["scope"] for each in drawn] == [name]


def test_endless_new_scopes_displace_silent_ones_only():
    board = Board()
    for n in range(MAX_SCOPES + 500):
        board.add_metric(snapshot(NOW, "steady" if n % 100 == 0 else f"c{n}"), NOW)
    assert shown(board)["decoupling"]["scopes"] == MAX_SCOPES
    assert shown(board, search="steady")["decoupling"]["found"] == 1


def test_dead_letters_of_endless_kinds_and_any_size_give_a_bounded_view():
    kinds = ["".join(chr(97 + int(digit)) for digit in str(n)) for n in range(MAX_GROUPS + 50)]
    view = letters_of(
        *(dead_letter(NOW, n, k, "x" * 6000) for n, k in enumerate(kinds)), None, b"?"
    )
    assert (view["read"], view["found"]) == (len(kinds), MAX_GROUPS)
    assert [each["reason"] for each in view["latest"]] == kinds[: -SHOWN_GROUPS - 1 : -1]
    assert len(json.dumps(view)) < 20_000


def test_a_search_that_kafka_breaks_off_starts_again_and_never_claims_that_nothing_matches():
    def read_topic():
        if failures:
            raise failures.pop()
        return [b"junk", dead_letter(NOW, 0, value="mine")]

    def finished():
        view = board.view(NOW, {"letters": "mine"})["dead_letters"]
        return not view["searching"] and view

    board, failures = Board(), [ReadError("Kafka does not answer")]
    board.letters.read_topic = read_topic
    assert until(finished)["found"] == 1


@pytest.mark.parametrize("ends", [[(1, 1)], [(0, 1), (1, 1)], [(1, 0), (1, 1)]], ids=str)
def test_an_answered_question_blames_no_worker_whichever_is_seen_first(ends):
    board = Board()
    for second, (questions, answers) in enumerate([(0, 0), *ends]):
        board.add_ends("beams", questions, answers, NOW + second)
    assert board.view(NOW + 60, {})["troubles"]["beams"]["kind"] == "silent"


def test_reasons_that_differ_only_in_their_particulars_are_one_group():
    reasons = ["rsrp_dbm.a/x: 'x' is not 1", "rsrp_dbm.b/y.[key]: 'yy' is not 2,000", "ue: 1"]
    view = letters_of(*(dead_letter(NOW, n, reason) for n, reason in enumerate(reasons)))
    assert [each["count"] for each in view["latest"]] == [1, 2]


@pytest.mark.parametrize(
    ("value", "reason", "excerpt"),
    [
        ("{\n a é b", "at line 2 column 4", ("{\n a ", "é", " b")),
        ("{\n a é b", "at line 2 column 5", ("{\n a ", "é", " b")),
        ("", "at line 1 column 0", ("", "", "")),
        ("{", "at line 7 column 9", ("", "", "{")),
        ('{"k": 1, "a": {"k" : [0]}}', "a.k.0: bad", ('{"k": 1, "a": {', '"k"', " : [0]}}")),
        ('{"a": {}}', "a.k: Field required", ("", "", '{"a": {}}')),
        (
            f"{'x' * 5000};{'y' * 5000}",
            "at line 1 column 5001",
            (f"…{'x' * 600}", ";", f"{'y' * 600}…"),
        ),
    ],
    ids=range(7),
)
def test_an_excerpt_is_cut_around_the_fault(value, reason, excerpt):
    assert letters_of(dead_letter(NOW, 0, reason, value))["latest"][0]["excerpt"] == excerpt

import random

from pydantic import TypeAdapter

from semiblind.models.audits import ANSWER, OVERDUE_S, Audit, Ledger, Tally
from semiblind.models.samples import SampleRing

AUDIT = TypeAdapter(Audit[None])


def new_board(tally=None):
    return Ledger(SampleRing(AUDIT, 200), ["rule"], tally or Tally(source="model"), "never came")


def figures(board):
    return board.figures(["rule"])


def audit(board, name, model=True, rule=False):
    if name not in board.awaited:
        board.ask(name)
    board.settle(name)
    board.receive()
    board.score(name, {ANSWER: model, "model": model, "rule": rule}, None)


def test_the_figures_cover_the_latest_audits():
    board = new_board()
    for number in range(500):
        audit(board, str(number), model=number >= 350, rule=number % 2 == 0)
    shown = figures(board)
    assert (shown["accuracy"], shown["labels"], shown["withheld"]) == (0.75, 200, None)
    assert shown["rivals"] == {"rule": 0.5}
    assert shown["audits_asked"] == shown["audits_received"] == 500


def test_a_client_that_skips_its_wrong_answers_gets_no_flattering_figure():
    for truth in (0.6, 0.8, 0.9, 0.95):
        board, rng = new_board(), random.Random(1)
        for number in range(600):
            if rng.random() < truth:
                audit(board, str(number))
            else:
                board.ask(str(number), chances=1)
        shown = figures(board)
        if shown["withheld"]:
            assert "never came" in shown["withheld"]
            assert (
                shown["accuracy"] is shown["rivals"]["rule"] is shown["baseline_accuracy"] is None
            )
        else:
            assert shown["accuracy_interval"][0] < truth


def test_audits_in_flight_withhold_nothing_until_they_are_overdue():
    board = new_board()
    for number in range(20):
        audit(board, str(number))
    for number in range(20, 60):
        board.ask(str(number), chances=1)
    assert figures(board)["accuracy"] == 1
    board.now = OVERDUE_S + 1
    assert "40 of the last 60" in figures(board)["withheld"]
    for number in range(20, 60):
        audit(board, str(number))
    assert (figures(board)["accuracy"], figures(board)["audits_asked"]) == (1, 60)


def test_the_figure_returns_once_a_mended_client_has_filled_the_window():
    board = new_board()
    for _ in range(100):
        board.miss("came late")
    assert figures(board)["withheld"].endswith("the latest came late")
    for number in range(201):
        audit(board, str(number))
    assert figures(board)["accuracy"] == 1


def test_a_restart_does_not_forget_the_missing_audits():
    board = new_board()
    for number in range(100):
        board.ask(f"lost-{number}", chances=1)
        audit(board, str(number))
    restored = new_board(board.saved())
    restored.ring.restore(board.ring.since(), board.ring.added)
    restored.recall()
    assert figures(restored) == figures(board)
    assert figures(restored)["accuracy"] is None


def test_a_rival_answers_only_while_it_is_clearly_better_and_a_reset_starts_anew():
    events = []
    board = new_board()
    for number in range(30):
        audit(board, str(number), model=False, rule=True)
        board.choose("model", ["rule"], lambda _, **detail: events.append(detail))
        assert board.tally.source == ("model" if number < 5 else "rule")
    board.reset()
    board.choose("model", ["rule"], lambda _, **detail: events.append(detail))
    assert [each["source"] for each in events] == ["rule", "model"]
    assert figures(board)["labels"] == 0


def test_a_ue_that_has_left_is_not_blamed_for_its_audit():
    board = new_board()
    for number in range(50):
        board.ask(f"gone-{number}")
        audit(board, str(number))
    assert figures(board)["accuracy"] == 1
    for number in range(50):
        board.pass_over(f"gone-{number}")
    assert "50 of the last 100" in figures(board)["withheld"]

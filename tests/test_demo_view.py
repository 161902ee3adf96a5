"""What the demo's terminal says, from metrics alone."""

from rich.console import Console

from semiblind.apps import APPS
from semiblind.cli.demo.view import View
from tests.dashboard.records import NOW, event, snapshot


def test_the_terminal_marks_a_change_of_the_world_once_and_tells_what_it_cost():
    view, console = View(), Console(width=80)
    scores = [
        snapshot(NOW + 3 * n, accuracy=accuracy, labels=200)
        for n, accuracy in enumerate([1.0, 1.0, 0.7, 0.94])
    ]
    change = event(NOW + 4, "world_changed", description="a wall")
    for record in [*scores[:2], change, change, *scores[2:]]:
        view.add(record)
    with console.capture() as shown:
        console.print(view)
    assert "██|▁▆" in shown.get()
    assert "Accuracy was 1.00, fell to 0.70, and is 0.94." in shown.get()
    assert "a wall" in shown.get()


def test_the_demos_ues_act_in_a_world_that_changes():
    for app in APPS.values():
        scenario = app.scenario("demo-acting")
        assert scenario.act
        assert scenario.changes

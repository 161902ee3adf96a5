"""What the demo shows, from the metrics topic alone."""

import time
from collections import deque
from contextlib import suppress
from typing import Any

from pydantic import ValidationError
from rich.console import Group
from rich.text import Text

from semiblind.apps import APPS, METRIC, App
from semiblind.cli.output import figure, printable, table

_MAX_ROWS = 8
_NOTABLE = {"window_closed", "window_reopened", "world_changed", "fit_failed"}


class View:
    """The latest snapshots, and the events worth a visitor's attention."""

    def __init__(self) -> None:
        self.status = "Starting the apps..."
        self.snapshots: dict[str, dict[str, Any]] = {name: {} for name in APPS}
        self._events: deque[str] = deque(maxlen=4)

    def add(self, value: bytes | None) -> str | None:
        """Take in a record. Returns its line if it is a notable event."""
        with suppress(ValidationError):
            metric = METRIC.validate_json(value or b"")
            if metric["kind"] == "snapshot":
                self.snapshots[metric["app"]][metric["scope"]] = metric
            elif metric["event"] in _NOTABLE:
                clock = time.strftime("%H:%M:%S", time.localtime(metric["time"]))
                line = f"{clock}  {metric['app']} {metric['scope']}: {metric['event']}"
                if why := metric["detail"].get("description") or metric["detail"].get("reason"):
                    line += f" ({why})"
                self._events.append(printable(line))
                return self._events[-1]
        return None

    def accuracy(self, app: str) -> float | None:
        """Over the latest audits of all the app's scopes."""
        audited = [each for each in self.snapshots[app].values() if each["accuracy"] is not None]
        labels = sum(each["labels"] for each in audited)
        return sum(s["accuracy"] * s["labels"] for s in audited) / labels if labels else None

    def __rich__(self) -> Group:
        parts: list[Any] = [Text(self.status, style="bold")]
        for app in APPS.values():
            scope, cost, snapshots = app.contract.scope, app.demo.cost[0], self.snapshots[app.name]
            headings = [scope, "phase", "model", "accuracy", "best rule", cost, "per s"]
            rows = [_row(app, snapshots[name]) for name in sorted(snapshots)[:_MAX_ROWS]]
            parts += [Text(f"\n{app.demo.title}", style="bold cyan"), table(headings, rows, left=2)]
        return Group(*parts, Text("\n" + "\n".join(self._events), style="dim"))


def _row(app: App, snapshot: dict[str, Any]) -> list[str]:
    accuracy = figure(snapshot["accuracy"], ".2f")
    if interval := snapshot["accuracy_interval"]:
        accuracy += f" ({interval[0]:.2f}-{interval[1]:.2f})"
    rules = [*snapshot.get("rivals", {}).values(), snapshot["baseline_accuracy"]]
    _, cost, form = app.demo.cost
    return [
        snapshot["scope"],
        snapshot["phase"],
        str(snapshot["model_version"]),
        accuracy,
        figure(max((score for score in rules if score is not None), default=None), ".2f"),
        figure(snapshot[cost], form),
        f"{snapshot['answers_per_s']:,.0f}",
    ]

"""What the demo shows, from the metrics topic alone."""

import time
from collections import deque
from contextlib import suppress
from typing import Any

from pydantic import ValidationError
from rich.console import Group
from rich.text import Text

from semiblind.apps import METRIC
from semiblind.cli.output import figure, printable, table
from semiblind.contracts.fields import AppName

_MAX_ROWS = 8
_NOTABLE = {"window_closed", "window_reopened", "world_changed", "fit_failed"}
_TITLES: dict[AppName, str] = {
    "decoupling": "Decoupling: accuracy from 2.6 GHz alone, against fixed thresholds",
    "beams": "Beams: how often the candidates hold the best beam, against a beam map",
}


class View:
    """The latest snapshots, and the events worth a visitor's attention."""

    def __init__(self) -> None:
        self.status = "Starting the apps..."
        self.snapshots: dict[AppName, dict[str, Any]] = {"decoupling": {}, "beams": {}}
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

    def accuracy(self, app: AppName) -> float | None:
        """Over the latest audits of all the app's scopes."""
        audited = [each for each in self.snapshots[app].values() if each["labels"]]
        labels = sum(each["labels"] for each in audited)
        return sum(s["accuracy"] * s["labels"] for s in audited) / labels if labels else None

    def __rich__(self) -> Group:
        parts: list[Any] = [Text(self.status, style="bold")]
        for app, snapshots in self.snapshots.items():
            scope, cost = ("cluster", "28 GHz") if app == "decoupling" else ("site", "beams")
            headings = [scope, "phase", "model", "accuracy", "baseline", cost, "per s"]
            rows = [_row(snapshots[name]) for name in sorted(snapshots)[:_MAX_ROWS]]
            parts += [Text(f"\n{_TITLES[app]}", style="bold cyan"), table(headings, rows, left=2)]
        return Group(*parts, Text("\n" + "\n".join(self._events), style="dim"))


def _row(snapshot: dict[str, Any]) -> list[str]:
    accuracy = figure(snapshot["accuracy"], ".2f")
    if interval := snapshot["accuracy_interval"]:
        accuracy += f" ({interval[0]:.2f}-{interval[1]:.2f})"
    is_beams = snapshot["app"] == "beams"
    return [
        snapshot["scope"],
        snapshot["phase"],
        str(snapshot["model_version"]),
        accuracy,
        figure(snapshot["baseline_accuracy"], ".2f"),
        figure(snapshot["beams_measured"], ".1f")
        if is_beams
        else figure(snapshot["mmwave_share"], ".1%"),
        f"{snapshot['answers_per_s']:,.0f}",
    ]

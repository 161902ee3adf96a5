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
_BARS = "▁▂▃▄▅▆▇█"
_LOWEST_BAR = 0.8
_BAR_S = 2.5
_MAX_BARS = 56


class Trend:
    """An app's accuracy over time, and what the latest change of the world did to it."""

    def __init__(self) -> None:
        self._bars: deque[Text] = deque(maxlen=_MAX_BARS)
        self._next_bar_at = 0.0
        self._before: float | None = None
        self._lowest = self._latest = 0.0

    def add(self, accuracy: float, at: float) -> None:
        """`at` is in Unix seconds."""
        self._latest, self._lowest = accuracy, min(self._lowest, accuracy)
        if at >= self._next_bar_at:
            height = max(accuracy - _LOWEST_BAR, 0) / (1 - _LOWEST_BAR)
            colour = "green" if self._before is None else "yellow"
            self._bars.append(Text(_BARS[round(height * (len(_BARS) - 1))], style=colour))
            self._next_bar_at = at + _BAR_S

    def mark_change(self) -> None:
        """One change of the world may come as several events at once."""
        if self._bars and self._bars[-1].plain != "|":
            self._bars.append(Text("|", style="bold red"))
            self._before = self._lowest = self._latest

    def __rich__(self) -> Text:
        text = Text.assemble(f"accuracy, {_LOWEST_BAR:.2f} to 1: ", *self._bars)
        if self._before is not None:
            fall = f"was {self._before:.2f}, fell to {self._lowest:.2f}, and is {self._latest:.2f}"
            text.append(f"\nTHE WORLD CHANGED at |. Accuracy {fall}.", style="bold yellow")
        return text


class View:
    """The latest snapshots, and the events worth a visitor's attention."""

    def __init__(self) -> None:
        self.status = "Starting the apps..."
        self.snapshots: dict[str, dict[str, Any]] = {name: {} for name in APPS}
        self._trends = {name: Trend() for name in APPS}
        self._events: deque[str] = deque(maxlen=2)

    def add(self, value: bytes | None) -> str | None:
        """Take in a record. Returns its line if it is a notable event."""
        with suppress(ValidationError):
            metric = METRIC.validate_json(value or b"")
            if metric["kind"] == "snapshot":
                self.snapshots[metric["app"]][metric["scope"]] = metric
                if (accuracy := self.accuracy(metric["app"])) is not None:
                    self._trends[metric["app"]].add(accuracy, metric["time"])
            elif metric["event"] in _NOTABLE:
                if metric["event"] == "world_changed":
                    self._trends[metric["app"]].mark_change()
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
            parts += [Text(f"\n{app.demo.title}", style="bold cyan"), self._trends[app.name]]
            parts.append(table(headings, rows, left=2))
        return Group(
            *parts,
            Text("\n" + "\n".join(self._events), style="dim", no_wrap=True, overflow="ellipsis"),
        )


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
        figure(snapshot.get(cost), form),
        f"{snapshot['answers_per_s']:,.0f}",
    ]

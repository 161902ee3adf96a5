"""All that the dashboard has read. One thread feeds it while another shows it."""

import threading
from collections import OrderedDict
from collections.abc import Iterable
from contextlib import suppress

from semiblind.apps import METRIC
from semiblind.contracts.dead_letters import DEAD_LETTER, DeadLetter
from semiblind.contracts.fields import AppName
from semiblind.contracts.limits import MAX_ID_CHARS
from semiblind.dashboard.scope import MAX_TEXT_CHARS, Scope
from semiblind.dashboard.view import Choice, app_view

MAX_SCOPES = 2000
"""For each app. Past it, the scope that has been silent longest is forgotten."""
SHOWN_DEAD_LETTERS = 8

_MAX_METRIC_BYTES = 64 * 1024


class Board:
    """Anyone may write to the topics, so a record that makes no sense is skipped."""

    def __init__(self) -> None:
        self.problem: str | None = "Connecting to Kafka."
        """Why nothing is being read."""
        self._lock = threading.Lock()
        self._scopes: dict[AppName, OrderedDict[str, Scope]] = {
            "decoupling": OrderedDict(),
            "beams": OrderedDict(),
        }
        self._skipped = 0
        self._letters: list[DeadLetter] = []
        self._letters_written = 0

    def add_metric(self, value: bytes | None, now: float, live: bool = True) -> None:
        """A live record is fresh whatever its sender's clock says; others are as old as it says."""
        with self._lock:
            try:
                self._add_metric(value or b"", now, live)
            except (ValueError, OverflowError):
                self._skipped += 1

    def add_dead_letters(self, values: Iterable[bytes | None], written: int) -> None:
        """Some of the latest dead letters, and how many the topic has ever been given."""
        letters = {_place(letter): letter for letter in self._letters}
        for value in values:
            with suppress(ValueError):
                letter = _shortened(DEAD_LETTER.validate_json(value or b""))
                letters[_place(letter)] = letter
        # Arrival decides which stay, so that a letter dated next year cannot stay for good.
        self._letters = list(letters.values())[-SHOWN_DEAD_LETTERS:]
        self._letters_written = written

    def view(self, now: float, decoupling: Choice, beams: Choice) -> dict[str, object]:
        """What the page shows. Its size does not depend on the traffic or the number of scopes."""
        with self._lock:
            return {
                "problem": self.problem,
                "decoupling": app_view(self._scopes["decoupling"].values(), decoupling, now),
                "beams": app_view(self._scopes["beams"].values(), beams, now),
                "dead_letters": {"total": self._letters_written, "latest": self._letters[::-1]},
                "skipped": self._skipped,
            }

    def _add_metric(self, value: bytes, now: float, live: bool) -> None:
        if len(value) > _MAX_METRIC_BYTES:
            raise ValueError("too long for a metric")
        metric = METRIC.validate_json(value)
        if len(metric["scope"]) > MAX_ID_CHARS:
            raise ValueError("too long for a scope's name")
        metric["time"] = min(metric["time"], now)
        scopes = self._scopes[metric["app"]]
        scope = scopes.get(metric["scope"]) or Scope(metric["app"], metric["scope"])
        if metric["kind"] == "snapshot":
            scope.add_snapshot(metric, heard_at=now if live else metric["time"])
        elif metric["event"] == "command_done" and metric["detail"].get("action") == "forget":
            scopes.pop(scope.name, None)
            return
        else:
            scope.add_event(metric)
        scopes[scope.name] = scope
        scopes.move_to_end(scope.name)
        if len(scopes) > MAX_SCOPES:
            scopes.popitem(last=False)


def _place(letter: DeadLetter) -> tuple[str, int, int]:
    return letter["topic"], letter["partition"], letter["offset"]


def _shortened(letter: DeadLetter) -> DeadLetter:
    return letter | {
        "topic": letter["topic"][:MAX_TEXT_CHARS],
        "reason": letter["reason"][:MAX_TEXT_CHARS],
        "value": letter["value"] and letter["value"][:MAX_TEXT_CHARS],
        "value_base64": None,
    }

"""All that the dashboard has read. One thread feeds it while another shows it."""

import math
import threading
from collections import OrderedDict
from collections.abc import Mapping
from contextlib import suppress

from semiblind.apps import APPS, METRIC
from semiblind.contracts.dead_letters import DEAD_LETTER
from semiblind.contracts.limits import MAX_ID_CHARS
from semiblind.contracts.metrics import Event
from semiblind.dashboard.flow import Flow, Trouble
from semiblind.dashboard.letters import Letters
from semiblind.dashboard.scope import GRACE_S, Scope
from semiblind.dashboard.view import app_view

MAX_SCOPES = 2000
"""For each app. Past it, the scope that has been silent longest is forgotten."""

_MAX_METRIC_BYTES = 64 * 1024


class Board:
    """Anyone may write to the topics, so a record that makes no sense is skipped.

    A record is known to have been written between `after` and `now`. The time that it states is
    held within these, so neither a sender's wrong clock nor our own delay falsifies its age.
    """

    def __init__(self) -> None:
        self.problem: str | None = "Connecting to Kafka."
        """Why the figures are not current."""
        self.read_at = math.inf
        """When Kafka last answered."""
        self.letters = Letters()
        self._flows = {name: Flow() for name in APPS}
        self._lock = threading.Lock()
        self._scopes: dict[str, OrderedDict[str, Scope]] = {name: OrderedDict() for name in APPS}
        self._charted = {name: [p.split(".") for p in app.charted] for name, app in APPS.items()}
        self._skipped = 0

    def add_metric(self, value: bytes | None, now: float, after: float = 0.0) -> None:
        with self._lock:
            try:
                self._add_metric(value or b"", now, after)
            except (ValueError, OverflowError):
                self._skipped += 1

    def add_dead_letter(self, value: bytes | None, now: float, after: float = 0.0) -> None:
        with self._lock, suppress(ValueError):
            letter = DEAD_LETTER.validate_json(value or b"")
            at = min(max(letter["time"], after), now)
            self.letters.add(letter, at)
            for name, app in APPS.items():
                if letter["topic"].endswith(app.contract.questions.topic):
                    self._flows[name].note_refusal(at)

    def add_ends(self, app: str, questions: int, answers: int, now: float) -> None:
        """How many records the app's topics of questions and of answers have had."""
        with self._lock:
            self._flows[app].note_ends(questions, answers, now)

    def view(self, now: float, query: Mapping[str, str]) -> dict[str, object]:
        """What the page shows. Its size does not depend on the traffic or the number of scopes."""
        problem, known_at = self.problem, now
        if now - self.read_at > GRACE_S:
            # No worker can be heard meanwhile, so none is blamed for its silence.
            known_at = self.read_at
            problem = problem or f"Kafka has not answered for {now - known_at:.0f} s."
        with self._lock:
            troubles = {name: self._trouble(name, known_at) for name in APPS}
            return {
                "now": now,
                "problem": problem,
                "apps": {name: app.contract.scope for name, app in APPS.items()},
                "troubles": {name: each and each._asdict() for name, each in troubles.items()},
                **{
                    name: app_view(name, scopes, query, known_at, troubles[name])
                    for name, scopes in self._scopes.items()
                },
                "dead_letters": self.letters.view(query.get("letters", "")),
                "skipped": self._skipped,
            }

    def _trouble(self, app: str, now: float) -> Trouble | None:
        scopes = [scope for scope in self._scopes[app].values() if scope.latest]
        # Their worker runs, and says itself why input waits.
        if any(scope.state(now) == "behind" for scope in scopes):
            return None
        answered_at = max((scope.answered_at for scope in scopes), default=-math.inf)
        return self._flows[app].trouble(now, answered_at)

    def _add_metric(self, value: bytes, now: float, after: float) -> None:
        if len(value) > _MAX_METRIC_BYTES:
            raise ValueError("too long for a metric")
        metric = METRIC.validate_json(value)
        name, at = metric["scope"], min(max(metric["time"], after), now)
        if len(name) > MAX_ID_CHARS:
            raise ValueError("too long for a scope's name")
        scopes, charted = self._scopes[metric["app"]], self._charted[metric["app"]]
        scope = scopes.get(name) or Scope(name, charted)
        if metric["kind"] == "snapshot":
            scope.add_snapshot(metric, at)
        elif not _is_farewell(metric):
            scope.add_event(metric, at)
        elif at >= scope.heard_at:
            # A blank one stays, so that an older record cannot bring the scope back.
            scope = Scope(name, charted, since=at, farewell_time=metric["time"])
        scopes[name] = scope
        scopes.move_to_end(name)
        if len(scopes) > MAX_SCOPES:
            scopes.popitem(last=False)


def _is_farewell(event: Event) -> bool:
    if event["event"] == "command_done":
        return event["detail"].get("action") == "forget"
    return event["event"] == "scope_dropped"

"""What the dashboard remembers of one cluster or site. Times are on the dashboard's clock."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from operator import attrgetter
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import Field, TypeAdapter
from typing_extensions import TypedDict

from semiblind.contracts.fields import Metres, Name
from semiblind.contracts.limits import MAX_APS
from semiblind.contracts.metrics import Event
from semiblind.dashboard.history import HISTORY_S, History
from semiblind.names import natural_key

GRACE_S = 4.0
"""A snapshot may be this late before its scope is stale."""
BEHIND_S = 5.0
IDLE_S = 10.0
MAX_TEXT_CHARS = 300

State = Literal["stale", "behind", "idle", "training", "unscored", "scored"]
Snapshot = dict[str, Any]
"""Any app's, as validated."""

_MAX_UES = 50
_MAX_MARKS = 40
_ROUTINE_EVENTS = {"model_rejected", "command_done"}
_TOLD_DETAILS = ("description", "reason", "warning", "source")


class Site(TypedDict):
    """An entry of a `layout` event."""

    name: Name
    x_m: Metres
    y_m: Metres


_SITES: TypeAdapter[list[Site]] = TypeAdapter(Annotated[list[Site], Field(max_length=MAX_APS)])


class Mark(NamedTuple):
    """An event that is rare enough to be named on a chart."""

    time: float
    event: str
    text: str


class Scope:
    """Every part is bounded. A record that is read twice is shown once, and never turns it back."""

    def __init__(
        self,
        name: str,
        charted: Sequence[Sequence[str]],
        since: float = 0,
        farewell_time: float = 0,
    ) -> None:
        """`charted` holds the paths of the app's figures.

        An earlier scope of this name ended at `since`, or `farewell_time` on its worker's clock.
        """
        self._farewell_time = farewell_time
        self.name, self.sort_key = name, natural_key(name)
        self.latest: Snapshot = {}
        """Empty until the first snapshot."""
        self.heard_at = self.answered_at = self._since = since
        self.audited_at: float | None = None
        self.accuracy: float | None = None
        """The latest that it had. A reopened window or a withheld score leaves it standing."""
        self.lag_s = 0.0
        self.sites: list[Site] = []
        self._charted = charted
        self._due_at = since
        self._figures, self._retrained = History(), History()
        self._retrained_at = since
        self._marks: deque[Mark] = deque(maxlen=_MAX_MARKS)

    def state(self, now: float) -> State:
        """The first that applies."""
        if now > self._due_at:
            return "stale"
        if self.lag_s > BEHIND_S:
            return "behind"
        if now - self.answered_at > IDLE_S and not self.latest["answers_per_s"]:
            return "idle"
        if self.latest["phase"] == "training":
            return "training"
        return "unscored" if self.latest["accuracy"] is None else "scored"

    def add_snapshot(self, snapshot: Snapshot, at: float) -> None:
        """ValueError or OverflowError, with nothing changed, if its figures cannot be drawn."""
        if at < self.heard_at or self._was_before_farewell(snapshot, at):
            return
        low, high = snapshot["accuracy_interval"] or (None, None)
        answered, audited = self._news(snapshot, "answered_at"), self._news(snapshot, "audited_at")
        if answered or audited:
            row = {
                "audited": 1.0 if audited else None,
                "training": float(snapshot["phase"] == "training"),
                "accuracy": snapshot["accuracy"],
                "low": low,
                "high": high,
            }
            for path in (("rivals", "*"), *self._charted):
                row.update(_figures_at(snapshot, path))
            self._figures.put(at, row)

        ahead_s = snapshot["time"] - at
        if answered_at := snapshot.get("answered_at"):
            self.answered_at = answered_at - ahead_s
        elif not self.latest:
            self.answered_at = at
        self.audited_at = (audited_at := snapshot.get("audited_at")) and audited_at - ahead_s
        del snapshot["ues"][_MAX_UES:]
        self.latest, self.heard_at = snapshot, at
        if snapshot["accuracy"] is not None:
            self.accuracy = snapshot["accuracy"]
        promise_s = snapshot.get("next_within_s", 1)
        self._due_at = math.inf if promise_s is None else at + promise_s + GRACE_S
        # With no snapshot to come, a lag would stand for good.
        lag_s = snapshot.get("lag_s")
        self.lag_s = lag_s if lag_s and promise_s is not None else 0.0

    def add_event(self, event: Event, at: float) -> None:
        """ValueError if it is a layout without usable sites."""
        name, detail = event["event"], event["detail"]
        if at < self._since or name in _ROUTINE_EVENTS:
            return
        if name == "layout":
            self.sites = _SITES.validate_python(detail.get("sites"))
        elif name == "model_promoted":
            self._retrained_at = max(self._retrained_at, at)
            self._retrained.put(self._retrained_at, {})
        else:
            text = next(filter(None, map(detail.get, _TOLD_DETAILS)), "")
            mark = Mark(at, name[:MAX_TEXT_CHARS], str(text)[:MAX_TEXT_CHARS])
            if mark not in self._marks:
                self._marks.append(mark)

    def past(self) -> dict[str, object]:
        """The ten minutes up to its latest snapshot, as the page draws them."""
        start = self.heard_at - HISTORY_S
        marks = sorted(self._marks, key=attrgetter("time"))
        return {
            "history": self._figures.since(start),
            "retrained": self._retrained.since(start)["time"],
            "marks": [mark._asdict() for mark in marks if mark.time > start],
        }

    def _was_before_farewell(self, snapshot: Snapshot, at: float) -> bool:
        """A worker may send a scope's last snapshot just after the event that ends it."""
        return at - self._since < GRACE_S and snapshot["time"] <= self._farewell_time

    def _news(self, snapshot: Snapshot, when: str) -> bool:
        """Whether an answer or an audit came since the previous snapshot."""
        if self.latest:
            return snapshot.get(when) not in (None, self.latest.get(when))
        return bool(snapshot["time"] - (snapshot.get(when) or 0) < IDLE_S)


def _figures_at(value: Any, path: Sequence[str]) -> Iterator[tuple[str, Any]]:
    """Each by its dotted name."""
    found = [("", value)]
    for step in path:
        found = [
            (f"{name}.{key}", each[key])
            for name, each in found
            for key in (each if step == "*" else (step,))
            if key in each
        ]
    return ((name[1:MAX_TEXT_CHARS], each) for name, each in found)

"""What the dashboard remembers of one cluster or site."""

from collections import deque
from operator import attrgetter
from typing import Annotated, NamedTuple

from pydantic import Field, TypeAdapter
from typing_extensions import TypedDict

from semiblind.contracts.beams import BeamSnapshot
from semiblind.contracts.decoupling import DecouplingSnapshot
from semiblind.contracts.fields import AppName, Metres, Name
from semiblind.contracts.limits import MAX_APS
from semiblind.contracts.metrics import Event
from semiblind.dashboard.history import HISTORY_S, History

STALE_S = 5.0
MAX_TEXT_CHARS = 300

_MAX_UES = 50
_MAX_MARKS = 40
_ROUTINE_EVENTS = {"model_rejected", "command_done"}
_CLASSES = ("1", "2", "3", "4")
_RANKINGS = ("answer", "overlap", "average_rsrp")
_CANDIDATE_COUNTS = ("1", "3", "8")
_COMMON = ("accuracy", "low", "high", "baseline", "training")
_COLUMNS = {
    "decoupling": (*_COMMON, *(f"class_{number}" for number in _CLASSES)),
    "beams": (*_COMMON, *(f"{name}_{k}" for name in _RANKINGS for k in _CANDIDATE_COUNTS)),
}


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
    """Every part is bounded, and a record that is read twice is shown once."""

    def __init__(self, app: AppName, name: str) -> None:
        self.name = name
        self.latest: DecouplingSnapshot | BeamSnapshot | None = None
        self.heard_at = 0.0
        self.sites: list[Site] = []
        self._figures = History(_COLUMNS[app])
        self._retrained = History()
        self._marks: deque[Mark] = deque(maxlen=_MAX_MARKS)

    def is_stale(self, now: float) -> bool:
        """Whether its worker has missed several snapshots."""
        return now - self.heard_at > STALE_S

    def add_snapshot(self, snapshot: DecouplingSnapshot | BeamSnapshot, heard_at: float) -> None:
        """ValueError or OverflowError if its figures cannot be drawn."""
        low, high = snapshot["accuracy_interval"] or (None, None)
        own = _hit_rates(snapshot) if snapshot["app"] == "beams" else self._new_classes(snapshot)
        common = [snapshot["accuracy"], low, high, snapshot["baseline_accuracy"]]
        self._figures.put(snapshot["time"], [*common, snapshot["phase"] == "training", *own])
        del snapshot["ues"][_MAX_UES:]
        self.latest, self.heard_at = snapshot, heard_at

    def add_event(self, event: Event) -> None:
        """ValueError if it is a layout without usable sites."""
        name, detail = event["event"], event["detail"]
        if name == "layout":
            self.sites = _SITES.validate_python(detail.get("sites"))
        elif name == "model_promoted":
            self._retrained.put(event["time"])
        elif name not in _ROUTINE_EVENTS:
            text = detail.get("description") or detail.get("reason") or detail.get("source") or ""
            mark = Mark(event["time"], name[:MAX_TEXT_CHARS], str(text)[:MAX_TEXT_CHARS])
            if mark not in self._marks:
                self._marks.append(mark)

    def past(self, end: float) -> dict[str, object]:
        """The history up to `end`, as the page draws it."""
        marks = sorted(self._marks, key=attrgetter("time"))
        return {
            "history": self._figures.until(end),
            "retrained": self._retrained.until(end)["time"],
            "marks": [mark._asdict() for mark in marks if mark.time > end - HISTORY_S],
        }

    def _new_classes(self, snapshot: DecouplingSnapshot) -> list[float | None]:
        """Decisions since the previous snapshot. Counts step back when a worker takes over."""
        if self.latest is not None and self.latest["app"] == "decoupling":
            before, after = self.latest["class_counts"], snapshot["class_counts"]
            new = [after.get(number, 0) - before.get(number, 0) for number in _CLASSES]
            if min(new) >= 0:
                return [*new]
        return [None] * len(_CLASSES)


def _hit_rates(snapshot: BeamSnapshot) -> list[float | None]:
    curves = {name: kpis["hit_rate"] for name, kpis in snapshot["baselines"].items()}
    curves["answer"] = snapshot["hit_rate"]
    return [curves.get(name, {}).get(k) for name in _RANKINGS for k in _CANDIDATE_COUNTS]

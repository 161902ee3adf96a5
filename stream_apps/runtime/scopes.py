"""What a worker holds for the partitions that it owns."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any
from zlib import crc32

from pydantic import JsonValue

from semiblind.contracts.metrics import Figures
from semiblind.models.learner import Happening, Learner
from semiblind.stream_apps.runtime.app import StreamApp
from semiblind.stream_apps.runtime.cursor import Cursor
from semiblind.stream_apps.runtime.pace import Pace
from semiblind.stream_apps.runtime.savepoint import Savepoint
from semiblind.stream_apps.runtime.traffic import TrafficMeter
from semiblind.stream_apps.state.records import COMMANDS_KEY, Record, seal
from semiblind.stream_apps.state.saving import Change, Footprint

log = logging.getLogger(__name__)

_COMMANDS_REMEMBERED = 20


@dataclass(eq=False)
class Scope:
    """A learner, with what is saved and published of it."""

    name: str
    learner: Learner[Any, Any]
    savepoint: Savepoint
    footprint: Footprint
    is_whole: bool
    """False until its samples are back. So long it is not fitted, saved or reported on."""
    figures: Figures | None = None
    """As of the latest snapshot."""
    unsaved_from: dict[str, int] | None = None
    """By topic, where the input starts that its saved state has not seen."""
    is_urgent: bool = False
    """The next checkpoint must save it, because it will announce something about it."""
    pace: Pace = field(default_factory=lambda: Pace(time.monotonic()))
    traffic: TrafficMeter = field(default_factory=TrafficMeter)
    reopened_at: deque[float] = field(default_factory=lambda: deque(maxlen=1000))
    fitted_samples: int = 0
    """Its samples so far when the last fit began; 0 when a window has closed since."""
    fit_after: float = 0.0
    """A monotonic time: the end of the last fit, or later if that failed."""
    failed_fits: int = 0
    failed_at: list[float] = field(default_factory=list)
    """The monotonic times of its learner's latest faults."""

    def secure(self) -> Savepoint:
        """Take a new savepoint."""
        self.savepoint = Savepoint(self.learner, self.is_whole)
        return self.savepoint

    @property
    def samples_added(self) -> int:
        """Over all rings."""
        return sum(ring.added for ring in self.learner.rings.values())


@dataclass
class Quarantine:
    """A scope that cannot be served. Its saved records stay as they are, for an operator."""

    reason: str
    footprint: Footprint


@dataclass(eq=False)
class Partition:
    """One partition number of all the app's topics."""

    number: int
    app: StreamApp
    topic_ids: Mapping[str, str] = field(default_factory=dict)
    cursors: dict[str, Cursor] = field(default_factory=dict)
    scopes: dict[str, Scope] = field(default_factory=dict)
    quarantined: dict[str, Quarantine] = field(default_factory=dict)
    may_fit: dict[str, Scope] = field(default_factory=dict)
    """Those that have been used since the trainer last found no fit due."""
    commands: deque[str] = field(default_factory=lambda: deque(maxlen=_COMMANDS_REMEMBERED))
    """The ids of the latest."""
    changes: list[tuple[Scope | None, Change]] = field(default_factory=list)
    """In order, until the next checkpoint commits them."""
    happenings: list[tuple[str, Happening]] = field(default_factory=list)
    """With their scopes, until the next checkpoint publishes them."""
    news: asyncio.Event = field(default_factory=asyncio.Event)
    """Set to have a checkpoint at once."""

    def offsets(self) -> dict[str, int]:
        """By topic, the next to handle."""
        return {topic: cursor.offset for topic, cursor in self.cursors.items()}

    def label(self, topic: str) -> str:
        """A topic's key in saved offsets."""
        return f"{crc32(f'{topic}@{self.topic_ids[topic]}'.encode()):x}"

    def holds(self, scope: Scope) -> bool:
        """False once it has been erased or quarantined."""
        return self.scopes.get(scope.name) is scope

    def add(self, learner: Learner[Any, Any], is_whole: bool = True) -> Scope:
        """Take on a scope."""
        name, savepoint = learner.scope, Savepoint(learner, is_whole)
        scope = self.scopes[name] = Scope(name, learner, savepoint, Footprint(name), is_whole)
        return scope

    def save(self, scope: Scope, figures: Figures) -> None:
        """Queue a scope's writes, with the offsets up to which it has learned."""
        learned_to = {self.label(topic): offset for topic, offset in self.offsets().items()}
        change = scope.footprint.update(scope.learner, figures, learned_to, time.time())
        self.changes.append((scope, change))
        if scope.is_urgent:
            # Its figures may have changed with no input.
            scope.pace.promise_s = 0
        scope.unsaved_from, scope.is_urgent = None, False
        scope.pace.save = scope.pace.spent(change.upkeep_bytes, time.monotonic())

    def save_commands(self) -> None:
        """Queue the ids of the latest."""
        record = Record("state", COMMANDS_KEY, seal(list(self.commands)))
        self.changes.append((None, Change([record])))

    def quarantine(self, name: str, cause: str, footprint: Footprint) -> None:
        """Refuse a scope's input, until it is forgotten or its partition is restored again."""
        reason = f"the state of {name!r} cannot be used: {cause}"
        log.error("%s. Its input goes to the dead letters; see `semiblind model forget`", reason)
        self.scopes.pop(name, None)
        self.may_fit.pop(name, None)
        self.quarantined[name] = Quarantine(reason, footprint)
        self.note(name, "state_unusable", reason=reason)

    def erase(self, name: str) -> None:
        """Delete a scope, or the records of a quarantined one."""
        held = self.scopes.pop(name, None) or self.quarantined.pop(name)
        self.may_fit.pop(name, None)
        self.changes.append((None, held.footprint.erase()))

    def touch(self, scope: Scope, urgent: bool = False) -> None:
        """Note that a learner has changed. The cursors must not have passed the cause yet."""
        if scope.unsaved_from is None:
            scope.unsaved_from = self.offsets()
        self.may_fit[scope.name] = scope
        self.hear(scope)
        if urgent:
            scope.is_urgent = True
            self.news.set()

    def note(self, scope: str, event: str, **detail: JsonValue) -> None:
        """Queue an event of the runtime's own."""
        version = self.scopes[scope].learner.version if scope in self.scopes else 0
        self.happenings.append((scope, Happening(event, version, detail)))
        self.news.set()

    def hear(self, scope: Scope) -> None:
        """Queue a learner's events, and the save that must come before them."""
        for happening in scope.learner.take_happenings() if scope.is_whole else ():
            self.happenings.append((scope.name, happening))
            scope.is_urgent = True
            self.news.set()
            if happening.event == "window_closed":
                scope.fitted_samples = 0
            elif happening.event == "window_reopened":
                scope.reopened_at.append(time.monotonic())
                scope.footprint.history.mark()

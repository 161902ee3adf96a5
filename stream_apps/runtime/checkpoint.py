"""Takes what a partition has to save and to announce, in a state that agrees with its offsets."""

import asyncio
import logging
import math
import os
import socket
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

from pydantic_core import to_json

from semiblind.contracts.metrics import Figures, event_record, metric_key
from semiblind.stream_apps.runtime.cursor import Cursor
from semiblind.stream_apps.runtime.guard import sound_figures
from semiblind.stream_apps.runtime.monitor import Monitor
from semiblind.stream_apps.runtime.scopes import Partition, Scope
from semiblind.stream_apps.state.records import COMMANDS_KEY, POSITION_KEY, Position, Record, seal
from semiblind.stream_apps.state.saving import Change

log = logging.getLogger(__name__)

_WORKER = f"{socket.gethostname()}:{os.getpid()}"
_QUIET_EVENTS = {"model_promoted", "model_rejected", "restored", "scope_dropped"}
_QUIET_EVENTS |= {"fit_failed", "learner_failed", "state_unusable"}  # Logged as errors already.
_SLICE_S = 0.001


@dataclass
class Checkpoint:
    """One transaction, and what is published once it has been committed."""

    offsets: dict[str, int] = field(default_factory=dict)
    position: dict[str, Position] = field(default_factory=dict)
    changes: list[tuple[Scope | None, Change]] = field(default_factory=list)
    metrics: list[tuple[str, bytes]] = field(default_factory=list)

    def records(self) -> Iterator[Record]:
        """In the order in which they must be written."""
        for _, change in self.changes:
            yield from change.records()
        yield Record("state", POSITION_KEY, seal(self.position))

    def settle(self) -> None:
        """Charge the models that were written to their scopes."""
        for scope, change in self.changes:
            if scope is not None:
                scope.pace.model.size_bytes += change.model_bytes


class Checkpointer:
    """Scopes are saved at their own pace, each with the offsets up to which it has learned."""

    def __init__(self, partition: Partition, monitor: Monitor) -> None:
        self._app, self._partition, self._monitor = partition.app, partition, monitor
        self._commands_saved: list[str] = []

    async def take(self, crowd: int, routine: bool, everything: bool) -> Checkpoint:
        """What cannot wait; with `routine` also what is due, or else `everything` unsaved."""
        partition, checkpoint, rested_at = self._partition, Checkpoint(), time.monotonic()
        for scope in list(partition.scopes.values()):
            if not scope.is_whole:
                continue
            now, pace = time.monotonic(), scope.pace
            is_due = everything or (routine and pace.save_is_due(now, crowd))
            if scope.is_urgent or (is_due and scope.unsaved_from is not None):
                self._save(scope)
            is_awaited = routine and pace.snapshot_is_due(now, crowd)
            if is_awaited and (figures := sound_figures(partition, scope)):
                checkpoint.metrics.append(self._snapshot(scope, figures, crowd))
            if now - rested_at > _SLICE_S:
                await asyncio.sleep(0 if everything else _SLICE_S)
                rested_at = time.monotonic()
        self._close(checkpoint)
        return checkpoint

    def _close(self, checkpoint: Checkpoint) -> None:
        """In one step, so that no event or offset gets ahead of the state behind it."""
        partition = self._partition
        for scope in list(partition.scopes.values()):
            is_new = scope.pace.save.at == -math.inf
            if scope.is_whole and (scope.is_urgent or is_new):
                self._save(scope)
        checkpoint.changes, partition.changes = partition.changes, []
        checkpoint.offsets = partition.offsets()
        checkpoint.position = self._position(checkpoint.offsets)
        if (commands := list(partition.commands)) != self._commands_saved:
            self._commands_saved = commands
            checkpoint.changes.append(
                (None, Change([Record("state", COMMANDS_KEY, seal(commands))]))
            )
        checkpoint.metrics[:0] = self._events()

    def _save(self, scope: Scope) -> None:
        if figures := sound_figures(self._partition, scope):
            self._partition.save(scope, figures)

    def _position(self, offsets: dict[str, int]) -> dict[str, Position]:
        partition = self._partition
        unsaved = [each.unsaved_from for each in partition.scopes.values() if each.unsaved_from]
        return {
            partition.label(topic): Position(at, min(each[topic] for each in (offsets, *unsaved)))
            for topic, at in offsets.items()
        }

    def _events(self) -> Iterator[tuple[str, bytes]]:
        happenings, self._partition.happenings = self._partition.happenings, []
        for scope, (name, version, detail) in happenings:
            if name not in _QUIET_EVENTS:
                log.info("%r: %s %s", scope, name, detail)
            self._monitor.events[name] += 1
            yield event_record(self._app.name, scope, name, detail, time.time(), version)

    def _snapshot(self, scope: Scope, figures: Figures, crowd: int) -> tuple[str, bytes]:
        name, now = scope.name, time.monotonic()
        traffic, latencies_ms = scope.traffic.take(name, self._app.label)
        self._monitor.observe(latencies_ms, scope.figures, figures)
        scope.figures, has_learned = figures, bool(scope.learner.version or scope.samples_added)
        traffic["next_within_s"] = scope.pace.promise(has_learned, now, crowd)
        slowest = max(self._partition.cursors.values(), key=Cursor.lag_s)
        traffic["lag_s"], traffic["held_up"] = round(slowest.lag_s(), 1), slowest.held_up()
        traffic["worker"], traffic["pinned"] = _WORKER, scope.learner.pinned
        value = to_json({"kind": "snapshot", "app": self._app.name, **figures, **traffic})
        scope.pace.snapshot = scope.pace.spent(len(value), now)
        return metric_key(self._app.name, name), value

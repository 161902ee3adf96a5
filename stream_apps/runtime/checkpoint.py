"""Takes what a partition has to save and to announce, in a state that agrees with its offsets."""

import asyncio
import logging
import math
import os
import socket
import time
from collections.abc import Iterator
from typing import NamedTuple

from pydantic_core import to_json

from semiblind.contracts.metrics import Figures, event_record, metric_key
from semiblind.stream_apps.runtime.cursor import Cursor
from semiblind.stream_apps.runtime.guard import sound_figures
from semiblind.stream_apps.runtime.monitor import Monitor
from semiblind.stream_apps.runtime.scopes import Partition, Scope
from semiblind.stream_apps.state.records import POSITION_KEY, Position, Record, seal
from semiblind.stream_apps.state.saving import Change

log = logging.getLogger(__name__)

_WORKER = f"{socket.gethostname()}:{os.getpid()}"
_QUIET_EVENTS = {"model_promoted", "model_rejected", "restored", "scope_dropped"}
_QUIET_EVENTS |= {"fit_failed", "learner_failed", "state_unusable"}  # Logged as errors already.
_SLICE_S = 0.001


class Checkpoint(NamedTuple):
    """One transaction, and what is published once it has been committed."""

    offsets: dict[str, int]
    position: dict[str, Position]
    changes: list[tuple[Scope | None, Change]]
    metrics: list[tuple[str, bytes]]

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


async def take(
    partition: Partition, monitor: Monitor, routine: bool, everything: bool
) -> Checkpoint:
    """What cannot wait; with `routine` also what is due, or else `everything` unsaved.

    Scopes are saved at their own pace, each with the offsets up to which it has learned.
    """
    crowd, snapshots, rested_at = monitor.ownership.count_scopes(), [], time.monotonic()
    for scope in list(partition.scopes.values()):
        if not scope.is_whole:
            continue
        now, pace = time.monotonic(), scope.pace
        is_due = everything or (routine and pace.save_is_due(now, crowd))
        if scope.is_urgent or (is_due and scope.unsaved_from is not None):
            _save(partition, scope)
        is_awaited = routine and pace.snapshot_is_due(now, crowd)
        if is_awaited and (figures := sound_figures(partition, scope)):
            snapshots.append(_snapshot(partition, monitor, scope, figures, crowd))
        if now - rested_at > _SLICE_S:
            await asyncio.sleep(0 if everything else _SLICE_S)
            rested_at = time.monotonic()
    # The rest is one step, so that no event or offset gets ahead of the state behind it.
    for scope in list(partition.scopes.values()):
        is_new = scope.pace.save.at == -math.inf
        if scope.is_whole and (scope.is_urgent or is_new):
            _save(partition, scope)
    changes, partition.changes = partition.changes, []
    metrics = [*_events(partition, monitor), *snapshots]
    return Checkpoint(partition.offsets(), _position(partition), changes, metrics)


def _save(partition: Partition, scope: Scope) -> None:
    if figures := sound_figures(partition, scope):
        partition.save(scope, figures)


def _position(partition: Partition) -> dict[str, Position]:
    unsaved = [each.unsaved_from for each in partition.scopes.values() if each.unsaved_from]
    return {
        partition.label(topic): Position(at, min([at, *(each[topic] for each in unsaved)]))
        for topic, at in partition.offsets().items()
    }


def _events(partition: Partition, monitor: Monitor) -> Iterator[tuple[str, bytes]]:
    happenings, partition.happenings = partition.happenings, []
    for scope, (name, version, detail) in happenings:
        if name not in _QUIET_EVENTS:
            log.info("%r: %s %s", scope, name, detail)
        monitor.events[name] += 1
        yield event_record(partition.app.name, scope, name, detail, time.time(), version)


def _snapshot(
    partition: Partition, monitor: Monitor, scope: Scope, figures: Figures, crowd: int
) -> tuple[str, bytes]:
    app, now = partition.app, time.monotonic()
    traffic, latencies_ms = scope.traffic.take(scope.name, app.label)
    monitor.observe(latencies_ms, scope.figures, figures)
    scope.figures, has_learned = figures, bool(scope.learner.version or scope.samples_added)
    traffic["next_within_s"] = scope.pace.promise(has_learned, now, crowd)
    slowest = max(partition.cursors.values(), key=Cursor.lag_s)
    traffic["lag_s"], traffic["held_up"] = round(slowest.lag_s(), 1), slowest.held_up()
    traffic["worker"], traffic["pinned"] = _WORKER, scope.learner.pinned
    value = to_json({"kind": "snapshot", "app": app.name, **figures, **traffic})
    scope.pace.snapshot = scope.pace.spent(len(value), now)
    return metric_key(app.name, scope.name), value

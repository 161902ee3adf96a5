"""A worker's own counters, and the verdict on its health."""

import time
from collections import Counter
from typing import Any, Literal

import numpy as np

from semiblind.arrays import FloatArray
from semiblind.contracts.metrics import Figures
from semiblind.stream_apps.runtime.app import StreamApp
from semiblind.stream_apps.runtime.ownership import Ownership

Verdict = tuple[Literal["ok", "starting", "restoring", "stalled", "stopping"], str | None]
"""A status, and the reason for any but `ok`."""

HEALTHY_WITHIN_S = 10.0
LATENCY_BUCKETS_S = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0]
ENOUGH_AUDITS = 30
"""With fewer, the worst of many scopes would be the unluckiest."""
_AUDIT_COUNTS: list[Literal["audits_asked", "audits_received"]] = [
    "audits_asked",
    "audits_received",
]
_UNANSWERED = "input has been waiting unanswered"
_BUCKETS_MS = np.array([*LATENCY_BUCKETS_S, np.inf]) * 1000


class Monitor:
    """Plain numbers, since prometheus-client's own cost a microsecond for each observation."""

    def __init__(self, app: StreamApp, ownership: Ownership) -> None:
        self.app, self.ownership = app, ownership
        self.inputs: Counter[str] = Counter()
        self.counts: Counter[str] = Counter()
        self.events: Counter[str] = Counter()
        self.fits = dict.fromkeys(["done", "failed", "discarded"], 0)
        self.fit_cpu_s = 0.0
        self.fitting = False
        self.latencies_within = np.zeros(len(_BUCKETS_MS), dtype=int)
        self.latency_sum_s = 0.0
        self.heard_at: float | None = None
        """When Kafka last said where the input ends."""

    def observe(self, ordered_ms: FloatArray, before: Figures | None, after: Figures) -> None:
        """Count a scope's latencies and audits between two snapshots."""
        self.latencies_within += ordered_ms.searchsorted(_BUCKETS_MS, side="right")
        self.latency_sum_s += float(ordered_ms.sum()) / 1000
        for name in _AUDIT_COUNTS:
            earlier = 0 if before is None else before.get(name, 0)
            self.counts[name] += max(after.get(name, 0) - earlier, 0)

    def figures(self) -> dict[str, Figures]:
        """By scope, as of the latest snapshots."""
        return {s.name: s.figures for s in self.ownership.scopes() if s.figures}

    def accuracies(self) -> dict[str, float]:
        """Of the scopes that have enough audits."""
        return {
            name: figures["accuracy"]
            for name, figures in self.figures().items()
            if figures["accuracy"] is not None and figures["labels"] >= ENOUGH_AUDITS
        }

    def lag_s(self) -> float:
        """How long the oldest input that is not handled yet has waited."""
        return max((cursor.lag_s() for cursor in self.ownership.cursors), default=0.0)

    def verdict(self) -> Verdict:
        """Whether waiting input is being answered."""
        now, ownership = time.monotonic(), self.ownership
        if ownership.is_leaving:
            return "stopping", "it was told to stop"
        if self.heard_at is None:
            return "starting", "it is waiting for Kafka"
        if ownership.share is None:
            return "starting", "it has not joined its consumer group yet"
        saving = (now - (tenure.saving_since or now) for tenure in ownership.tenures.values())
        waits = [
            ("Kafka has not answered", now - self.heard_at),
            ("it has been out of touch with its group", now - (ownership.lost_at or now)),
            ("a checkpoint has been waiting", max(saving, default=0)),
            *((c.held_up() or _UNANSWERED, c.stuck_s()) for c in ownership.cursors),
        ]
        for what, waited_s in waits:
            if waited_s >= HEALTHY_WITHIN_S:
                return "stalled", f"{what} for {waited_s:.0f} s"
        if waiting := sorted(ownership.share - {each.number for each in ownership.partitions()}):
            return "restoring", f"partitions {waiting} do not answer yet"
        return "ok", None

    def health(self) -> dict[str, Any]:
        """The body of /healthz."""
        (status, reason), accuracies = self.verdict(), self.accuracies()
        idle_s = None if self.heard_at is None else round(time.monotonic() - self.heard_at, 1)
        return {
            "status": status,
            "reason": reason,
            "app": self.app.name,
            "seconds_since_progress": idle_s,
            "lag_s": round(self.lag_s(), 1),
            "partitions": sorted(each.number for each in self.ownership.partitions()),
            "scopes": self.ownership.count_scopes(),
            "worst_scope": min(accuracies, key=accuracies.__getitem__, default=None),
            "fitting": self.fitting,
            "answers": self.counts["answers"],
            "dead_letters": self.counts["dead_letters"],
        }

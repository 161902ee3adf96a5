"""A worker's own counters, as Prometheus metrics and as a verdict on its health."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from semiblind.contracts.fields import AppName
from semiblind.stream_apps.runtime.scopes import Partitions, all_scopes

HEALTHY_WITHIN_S = 10.0
_BUCKETS_S = [0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 1.0, 5.0, 30.0]


class Monitor(Collector):
    """No label comes from a message, so traffic cannot add series. `metrics` has each scope."""

    def __init__(self, app: AppName) -> None:
        self.app = app
        self.partitions: Partitions = {}
        self.inputs: Counter[str] = Counter()
        self.answers = self.dead_letters = self.forwarded = self.rebalances = 0
        self.fits = dict.fromkeys(["done", "failed", "discarded"], 0)
        self.fit_cpu_s = 0.0
        self.fitting = False
        self._progress_at: float | None = None
        self._latency_counts = np.zeros(len(_BUCKETS_S) + 1, dtype=int)
        self._latency_sum_s = 0.0

    def note_progress(self) -> None:
        """The worker has polled for input, and committed all that it handled."""
        self._progress_at = time.monotonic()

    def observe(self, latencies_ms: Sequence[float]) -> None:
        """Add answers' latencies to the histogram."""
        seconds = np.maximum(np.array(latencies_ms) / 1000, 0)
        buckets = np.searchsorted(_BUCKETS_S, seconds)
        self._latency_counts += np.bincount(buckets, minlength=len(self._latency_counts))
        self._latency_sum_s += float(seconds.sum())

    def health(self) -> dict[str, Any]:
        """The body of /healthz."""
        idle_s = None if self._progress_at is None else time.monotonic() - self._progress_at
        status = "starting" if idle_s is None else "ok" if idle_s < HEALTHY_WITHIN_S else "stalled"
        return {
            "status": status,
            "app": self.app,
            "seconds_since_progress": None if idle_s is None else round(idle_s, 1),
            "partitions": sorted(self.partitions),
            "scopes": sum(len(partition.scopes) for partition in self.partitions.values()),
            "fitting": self.fitting,
            "answers": self.answers,
            "dead_letters": self.dead_letters,
        }

    def collect(self) -> Iterator[Metric]:
        """Called for each scrape."""
        counter, gauge = CounterMetricFamily, GaugeMetricFamily
        yield self._one(counter, "answers", "Answers sent.", self.answers)
        yield self._one(counter, "dead_letters", "Records refused.", self.dead_letters)
        yield self._one(counter, "forwarded", "Records sent on to their scope.", self.forwarded)
        yield self._one(counter, "rebalances", "Assignments received.", self.rebalances)
        yield self._one(counter, "fit_cpu_seconds", "CPU time of finished fits.", self.fit_cpu_s)
        yield self._by(counter, "inputs", "Records consumed.", "topic", self.inputs)
        yield self._by(counter, "fits", "Fits, by how they ended.", "result", self.fits)
        yield self._one(gauge, "partitions", "Partitions owned.", len(self.partitions))

        figures = [scope.figures for _, scope in all_scopes(self.partitions)]
        phases = {
            phase: sum(f["phase"] == phase for f in figures) for phase in ("training", "blind")
        }
        phases["quarantined"] = sum(len(each.quarantined) for each in self.partitions.values())
        yield self._by(gauge, "scopes", "Scopes owned.", "phase", phases)
        if labels := sum(each["labels"] for each in figures):
            right = sum((each["accuracy"] or 0) * each["labels"] for each in figures)
            yield self._one(gauge, "accuracy_ratio", "Over all scopes' audits.", right / labels)
        yield self._one(gauge, "audits", "Audits behind the accuracy.", labels)

        latency = HistogramMetricFamily(
            "semiblind_answer_latency_seconds", "From Kafka timestamp to answer.", labels=["app"]
        )
        bounds, counts = [*map(str, _BUCKETS_S), "+Inf"], self._latency_counts.cumsum().tolist()
        latency.add_metric([self.app], list(zip(bounds, counts, strict=True)), self._latency_sum_s)
        yield latency

    def _one(self, kind: Any, name: str, text: str, value: float) -> Metric:
        family: Metric = kind(f"semiblind_{name}", text, labels=["app"])
        kind.add_metric(family, [self.app], value)
        return family

    def _by(self, kind: Any, name: str, text: str, label: str, values: dict[str, int]) -> Metric:
        family: Metric = kind(f"semiblind_{name}", text, labels=["app", label])
        for key, value in values.items():
            kind.add_metric(family, [self.app, key], value)
        return family

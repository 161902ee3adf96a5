"""A worker's Prometheus series. No label comes from a message, so traffic cannot add any."""

import time
from collections.abc import Iterator, Mapping

from prometheus_client.core import (
    CounterMetricFamily,
    GaugeMetricFamily,
    HistogramMetricFamily,
    Metric,
)
from prometheus_client.registry import Collector

from semiblind.contracts.metrics import Figures
from semiblind.stream_apps.runtime.monitor import ENOUGH_AUDITS, LATENCY_BUCKETS_S, Monitor

Value = float | tuple[str, Mapping[str, int]] | None
"""One number, a label's name with a number for each of its values, or no series at all."""

_COUNTS = {
    "answers": "Answers sent.",
    "stale_answers": "Answers marked stale.",
    "dead_letters": "Records refused.",
    "forwarded": "Records sent on to their scope.",
    "audits_asked": "Audits asked for.",
    "audits_received": "Audits that came back usable.",
}


class Series(Collector):
    """Reads the monitor at each scrape."""

    def __init__(self, monitor: Monitor) -> None:
        self._monitor = monitor

    def collect(self) -> Iterator[Metric]:
        """All but the `process_*` series."""
        monitor, app = self._monitor, self._monitor.app.name
        kinds = [(CounterMetricFamily, self._counters()), (GaugeMetricFamily, self._gauges())]
        for kind, rows in kinds:
            for name, text, value in rows:
                if isinstance(value, tuple):
                    family = kind(f"semiblind_{name}", text, labels=["app", value[0]])
                    for label, number in value[1].items():
                        family.add_metric([app, label], number)
                else:
                    family = kind(f"semiblind_{name}", text, labels=["app"])
                    if value is not None:
                        family.add_metric([app], value)
                yield family
        latency = HistogramMetricFamily(
            "semiblind_answer_latency_seconds", "From Kafka timestamp to answer.", labels=["app"]
        )
        bounds, counts = [*map(str, LATENCY_BUCKETS_S), "+Inf"], monitor.latencies_within.tolist()
        latency.add_metric([app], list(zip(bounds, counts, strict=True)), monitor.latency_sum_s)
        yield latency

    def _counters(self) -> Iterator[tuple[str, str, Value]]:
        monitor = self._monitor
        for name, text in _COUNTS.items():
            yield name, text, monitor.counts[name]
        yield "rebalances", "Assignments received.", monitor.ownership.assignments
        yield "inputs", "Records consumed.", ("topic", monitor.inputs)
        yield "fits", "Fits, by how they ended.", ("result", monitor.fits)
        yield "fit_cpu_seconds", "CPU time of the fits.", monitor.fit_cpu_s
        yield "windows_reopened", "Training windows reopened.", monitor.events["window_reopened"]
        yield "learner_failures", "Exceptions in learners.", monitor.events["learner_failed"]
        yield "scopes_dropped", "Idle scopes that made room.", monitor.events["scope_dropped"]

    def _gauges(self) -> Iterator[tuple[str, str, Value]]:
        monitor, partitions = self._monitor, self._monitor.ownership.partitions()
        yield "healthy", "1 while /healthz says ok.", monitor.verdict()[0] == "ok"
        yield "partitions", "Partitions owned.", len(partitions)
        yield "input_lag_seconds", "The wait of the oldest unhandled input.", monitor.lag_s()
        behind = sum(c.records_behind() for c in monitor.ownership.cursors)
        yield "input_lag_records", "Records waiting.", behind

        scopes, by_name = monitor.ownership.scopes(), monitor.figures()
        figures = list(by_name.values())
        blind = [each for each in figures if each["phase"] == "blind"]
        phases = {"training": len(scopes) - len(blind), "blind": len(blind)}
        phases["quarantined"] = sum(len(each.quarantined) for each in partitions)
        yield "scopes", "Scopes owned.", ("phase", phases)
        yield "scopes_pinned", "Scopes with a pinned model.", sum(s.learner.pinned for s in scopes)
        withheld = sum(each["accuracy"] is None and bool(each.get("withheld")) for each in blind)
        yield "scopes_withheld", "Blind scopes whose accuracy is withheld.", withheld

        scored = [each for each in figures if each["accuracy"] is not None]
        labels = sum(each["labels"] for each in scored)
        right = sum((each["accuracy"] or 0) * each["labels"] for each in scored)
        yield "accuracy_ratio", "Over all scopes' audits.", right / labels if labels else None
        yield "audits", "Audits behind the accuracy.", labels

        accuracies, hour_ago = monitor.accuracies(), time.monotonic() - 3600
        worst = min(accuracies.values(), default=None)
        yield "worst_scope_accuracy_ratio", "The lowest accuracy of a scope.", worst
        lead = min((own - _best_rival(by_name[n]) for n, own in accuracies.items()), default=None)
        yield "worst_scope_lead_ratio", "The lowest accuracy less the best rival's.", lead
        ignored = [
            max(1 - each.get("audits_received", 0) / asked, 0)
            for each in figures
            if (asked := each.get("audits_asked", 0)) >= ENOUGH_AUDITS
        ]
        yield "worst_scope_ignored_audits_ratio", "Never came back.", max(ignored, default=None)
        reopenings = max((sum(at > hour_ago for at in s.reopened_at) for s in scopes), default=0)
        yield "worst_scope_reopenings", "The most of one scope in the last hour.", reopenings


def _best_rival(figures: Figures) -> float:
    return max(
        each or 0 for each in (figures["baseline_accuracy"], *figures.get("rivals", {}).values())
    )

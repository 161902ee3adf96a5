"""A scope's recent snapshots and events, and the form of what is concluded from them."""

import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import ValidationError

from semiblind.apps import METRIC, App
from semiblind.contracts.metrics import Event, metric_key
from semiblind.contracts.topics import METRICS
from semiblind.kafka.connection import PATIENCE_S, connect
from semiblind.kafka.reader import Reader
from semiblind.kafka.settings import KafkaSettings

WINDOW_S = 3600


class Finding(NamedTuple):
    """One cause of trouble."""

    kind: str
    """Its name in docs/troubleshooting.md."""
    fact: str
    advice: str


@dataclass(frozen=True)
class Evidence:
    """The last hour of one scope."""

    app: App
    scope: str
    now: float
    snapshots: list[Any]
    """Oldest first, like `events`."""
    events: list[Event]

    @property
    def latest(self) -> Any:
        """The latest snapshot."""
        return self.snapshots[-1]

    def named(self, event: str) -> list[Event]:
        """The events of one kind."""
        return [each for each in self.events if each["event"] == event]

    def ago(self, moment: float) -> str:
        """A Unix time in words."""
        seconds = max(self.now - moment, 0)
        return f"{seconds:.0f} s ago" if seconds < 120 else f"{seconds / 60:,.0f} min ago"


def evidence_in(app: App, scope: str, values: Iterable[bytes], now: float) -> Evidence:
    """From the scope's records on the metrics topic, less those from before it was forgotten."""
    evidence = Evidence(app, scope, now, [], [])
    for value in values:
        with suppress(ValidationError):
            metric = METRIC.validate_json(value)
            if (metric["app"], metric["scope"]) != (app.name, scope):
                continue
            if metric["kind"] == "snapshot":
                evidence.snapshots.append(metric)
            elif metric["event"] == "command_done" and metric["detail"].get("action") == "forget":
                evidence = Evidence(app, scope, now, [], [])
            else:
                evidence.events.append(metric)
    return evidence


def gather(kafka: KafkaSettings, app: App, scope: str) -> Evidence:
    """Read the one partition that the scope's metrics go to."""
    topic, key, now = kafka.topic(METRICS), metric_key(app.contract.name, scope), time.time()
    connect(kafka, PATIENCE_S)
    with Reader(kafka) as reader:
        return evidence_in(app, scope, reader.read_key(topic, key, now - WINDOW_S), now)

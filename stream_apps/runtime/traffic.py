"""A scope's rate, latency and UE positions between two snapshots."""

import time
from array import array
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from semiblind.arrays import FloatArray
from semiblind.contracts.metrics import Traffic, UePosition

_MAX_UES = 50


class TrafficMeter:
    """Cheap to feed: all arithmetic waits for the snapshot."""

    def __init__(self) -> None:
        self._since = time.monotonic()
        self._answered_at: float | None = None
        self._stamps_ms = array("q")
        self._sent_at: list[float] = []
        self._sizes: list[int] = []
        self._questions: deque[Any] = deque(maxlen=_MAX_UES)
        self._answers: deque[Any] = deque(maxlen=_MAX_UES)

    def add(self, questions: Sequence[Any], answers: Sequence[Any], stamps_ms: list[int]) -> None:
        """Count answers that have just been sent, with the Kafka timestamps of their input."""
        self._answered_at = time.time()
        self._stamps_ms.fromlist(stamps_ms)
        self._sent_at.append(self._answered_at)
        self._sizes.append(len(stamps_ms))
        self._questions.extend(questions[-_MAX_UES:])
        self._answers.extend(answers[-_MAX_UES:])

    def take(self, scope: str, label: Callable[[Any], str]) -> tuple[Traffic, FloatArray]:
        """The worker's part of a snapshot, and the latencies in ms, in order. Starts again."""
        until, stamps_ms = time.monotonic(), np.array(self._stamps_ms)
        waited_ms = np.repeat(self._sent_at, self._sizes) * 1000 - stamps_ms
        # A sender whose clock is ahead would give a negative latency, and some give no timestamp.
        latencies_ms = np.sort(np.maximum(waited_ms[stamps_ms > 0], 0))
        ues: dict[str, UePosition] = {
            ask["ue"]: {
                "ue": ask["ue"],
                "x_m": ask["x_m"],
                "y_m": ask["y_m"],
                "decision": label(got),
            }
            for ask, got in zip(self._questions, self._answers, strict=True)
            if ask.get("x_m") is not None and ask.get("y_m") is not None
        }
        traffic: Traffic = {
            "kind": "snapshot",
            "time": time.time(),
            "scope": scope,
            # A scope's first answers come in one batch, which says little about their rate.
            "answers_per_s": round(len(stamps_ms) / max(until - self._since, 0.5), 2),
            "latency_p50_ms": _quantile(latencies_ms, 0.5),
            "latency_p99_ms": _quantile(latencies_ms, 0.99),
            "ues": list(ues.values()),
            "answered_at": self._answered_at,
        }
        self._since, self._stamps_ms = until, array("q")
        for each in (self._sent_at, self._sizes, self._questions, self._answers):
            each.clear()
        return traffic, latencies_ms


def _quantile(ordered_ms: FloatArray, share: float) -> float | None:
    count = len(ordered_ms)
    return round(float(ordered_ms[int(share * count)]), 2) if count else None

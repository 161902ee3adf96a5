"""A scope's rate, latency and UE positions between two snapshots."""

import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Any

from semiblind.contracts.metrics import Traffic, UePosition

_MAX_UES = 50
_MAX_LATENCIES = 1000


class TrafficMeter:
    """Cheap to feed: all arithmetic waits for the snapshot."""

    def __init__(self) -> None:
        self.latencies_ms: list[float] = []
        """One for each answer since the last snapshot."""
        self._since = time.monotonic()
        self._latest: deque[tuple[Any, Any]] = deque(maxlen=_MAX_UES)

    def add(self, questions: Sequence[Any], answers: Sequence[Any], waited_ms: list[float]) -> None:
        """Count answers that have just been sent."""
        self.latencies_ms += waited_ms
        self._latest.extend(zip(questions[-_MAX_UES:], answers[-_MAX_UES:], strict=True))

    def take(self, scope: str, label: Callable[[Any], str], now: float) -> Traffic:
        """The worker's part of a snapshot. Counting starts again."""
        count, until = len(self.latencies_ms), time.monotonic()
        spread = sorted(self.latencies_ms[:: count // _MAX_LATENCIES + 1])
        ues: dict[str, UePosition] = {
            ask["ue"]: {
                "ue": ask["ue"],
                "x_m": ask["x_m"],
                "y_m": ask["y_m"],
                "decision": label(got),
            }
            for ask, got in self._latest
            if ask.get("x_m") is not None and ask.get("y_m") is not None
        }
        traffic: Traffic = {
            "kind": "snapshot",
            "time": now,
            "scope": scope,
            # A scope's first answers come in one batch, which says little about their rate.
            "answers_per_s": round(count / max(until - self._since, 0.5), 1),
            "latency_p50_ms": _quantile(spread, 0.5),
            "latency_p99_ms": _quantile(spread, 0.99),
            "ues": list(ues.values()),
        }
        self.latencies_ms, self._since = [], until
        self._latest.clear()
        return traffic


def _quantile(ordered_ms: Sequence[float], share: float) -> float | None:
    # A sender whose clock is ahead would give a negative latency.
    return round(max(ordered_ms[int(share * len(ordered_ms))], 0), 2) if ordered_ms else None

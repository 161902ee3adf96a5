"""All contenders on the same messages, in interleaved rounds."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.contender import Contender
from benchmarks.measure import RATE_PER_S, backlog, latencies_ms
from benchmarks.workload import Traffic, Workload

log = logging.getLogger(__name__)

_BACKLOG_CPU_S = 2.0
"""A slow contender gets only the start of the backlog: about this much work."""
_LATENCY_MESSAGES = 4000


def compare(
    workload: Workload, peers: Iterable[str], servers: str, folder: Path, rounds: int
) -> dict[str, Any]:
    """The median of each figure, by contender."""
    found: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        contenders = [
            stack.enter_context(Contender(key, workload, servers, folder))
            for key in ["semiblind", *peers]
        ]
        warm_us = {contender.key: _warm_up(contender) for contender in contenders}
        log.info("%s: CPU time", workload.app.name)
        # These rounds are short, and on a shared machine the noisiest.
        for _ in range(rounds + 2):
            traffic = workload.traffic(workload.backlog)
            for contender in contenders:
                count = workload.backlog
                if contender.key in ("faust", "quix"):
                    count = int(1e6 * _BACKLOG_CPU_S / warm_us[contender.key])
                start = Traffic(traffic.questions[:count], traffic.feedback[:count])
                for name, value in backlog(contender, start)._asdict().items():
                    found[contender.key][name].append(value)
        for contender in contenders:
            contender.wait_until(contender.has_committed)
        log.info("%s: latency", workload.app.name)
        for _ in range(rounds):
            traffic = workload.traffic(_LATENCY_MESSAGES)
            for contender in contenders:
                if found[contender.key]["cpu_us_per_message"][0] * RATE_PER_S < 0.8e6:
                    _note(found[contender.key], "", latencies_ms(contender, traffic))
        log.info("%s: with and without fits", workload.app.name)
        _with_and_without_fits(contenders[0], found["semiblind"], rounds)
    return {
        key: {"p50_ms": None, "p99_ms": None}
        | {name: round(median(values), 2) for name, values in figures.items()}
        for key, figures in found.items()
    }


def _warm_up(contender: Contender) -> float:
    """Returns a first estimate of the CPU microseconds that a message takes."""
    contender.send(contender.workload.traffic(100))
    contender.wait_until(lambda: contender.answers() == 100)
    return backlog(contender, contender.workload.traffic(400)).cpu_us_per_message


def _with_and_without_fits(ours: Contender, figures: dict[str, list[float]], rounds: int) -> None:
    """Requests without feedback, and reports without 28 GHz, cause no fit."""
    workload, count = ours.workload, _LATENCY_MESSAGES
    for _ in range(rounds):
        _note(figures, "fitting_", latencies_ms(ours, workload.traffic(count), fitting=True))
    unlabelled = [each for each in workload.questions if "mmwave" not in each]
    quiet = replace(workload, questions=unlabelled, feedback=[])
    for _ in range(rounds):
        _note(figures, "no_fit_", latencies_ms(ours, quiet.traffic(count)))
    workload.laps = quiet.laps


def _note(figures: dict[str, list[float]], prefix: str, latencies: Any) -> None:
    for percentile in (50, 99) if len(latencies) else ():
        figures[f"{prefix}p{percentile}_ms"].append(float(np.percentile(latencies, percentile)))

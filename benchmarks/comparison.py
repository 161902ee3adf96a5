"""All contenders on the same messages, in interleaved rounds."""

import logging
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np

from benchmarks.contender import PEERS, Contender
from benchmarks.measure import RATE_PER_S, backlog, latencies_ms
from benchmarks.workload import Workload

log = logging.getLogger(__name__)

BACKLOG = 60_000
_BACKLOG_CPU_S = 2.0
"""A slow contender gets only the start of the backlog: about this much work."""
_LATENCY_MESSAGES = 4000


def compare(workload: Workload, servers: str, folder: Path, rounds: int) -> dict[str, Any]:
    """The median of each figure, by contender."""
    found: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    with ExitStack() as stack:
        contenders = [
            stack.enter_context(Contender(key, workload, servers, folder))
            for key in ["semiblind", *PEERS]
        ]
        warm_us = {contender.key: _warm_up(contender) for contender in contenders}
        log.info("%s: CPU time", workload.app)
        # These rounds are short, and on a shared machine the noisiest.
        for _ in range(rounds + 2):
            records = workload.records(BACKLOG)
            for contender in contenders:
                count = BACKLOG
                if contender.key in ("faust", "quix"):
                    count = int(1e6 * _BACKLOG_CPU_S / warm_us[contender.key])
                for name, value in backlog(contender, records[:count])._asdict().items():
                    found[contender.key][name].append(value)
        log.info("%s: latency", workload.app)
        for _ in range(rounds):
            records = workload.records(_LATENCY_MESSAGES)
            for contender in contenders:
                if found[contender.key]["messages_per_s"][0] > RATE_PER_S:
                    _note(found[contender.key], "", latencies_ms(contender, records))
        log.info("%s: with and without fits", workload.app)
        _with_and_without_fits(contenders[0], found["semiblind"], rounds)
    return {
        key: {"p50_ms": None, "p99_ms": None}
        | {name: round(median(values), 2) for name, values in figures.items()}
        for key, figures in found.items()
    }


def _warm_up(contender: Contender) -> float:
    """Returns a first estimate of the CPU microseconds that a message takes."""
    contender.writer.send_all(contender.source, contender.workload.records(100))
    contender.wait_until(lambda: contender.answers() == 100)
    return backlog(contender, contender.workload.records(400)).cpu_us_per_message


def _with_and_without_fits(ours: Contender, figures: dict[str, list[float]], rounds: int) -> None:
    """Last, so that the fits that these rounds leave due disturb no other."""
    workload, count = ours.workload, _LATENCY_MESSAGES
    unlabelled = [each for each in workload.questions if "mmwave" not in each]
    for _ in range(rounds):
        records = replace(workload, questions=unlabelled).records(count)
        _note(figures, "no_fit_", latencies_ms(ours, records))
    for _ in range(rounds):
        feedback = workload.feedback_records(count // 4)
        _note(figures, "fitting_", latencies_ms(ours, workload.records(count), feedback, True))


def _note(figures: dict[str, list[float]], prefix: str, latencies: Any) -> None:
    for percentile in (50, 99):
        figures[f"{prefix}p{percentile}_ms"].append(float(np.percentile(latencies, percentile)))

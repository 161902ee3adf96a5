"""One round of each measurement. Every round checks that each message was answered."""

import threading
import time
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import psutil
from pydantic_core import from_json

from benchmarks.contender import Contender
from benchmarks.workload import Records, Traffic
from semiblind.arrays import FloatArray
from semiblind.kafka.reader import Reader

RATE_PER_S = 1000
_FEEDBACK_LAG = 20
"""Requests that are sent while a UE gets its answer and measures."""
_LEAD_IN = 300
"""Messages at the start of a latency round that are not counted."""


class Cost(NamedTuple):
    """Of working off a backlog. For beams, a message is a request with its feedback."""

    cpu_us_per_message: float
    messages_per_s: float
    fit_cpu_s: float


def backlog(contender: Contender, traffic: Traffic) -> Cost:
    """The contender is frozen while the backlog is written, so the writer's pace does not count."""
    records = traffic.questions
    with Reader(contender.kafka, fetch_wait_ms=100) as reader:
        before, since = contender.answers(), time.time()
        for process in contender.processes:
            process.suspend()
        contender.send(traffic)
        cpu_s, fit_cpu_s, started = contender.cpu_s(), contender.fit_cpu_s(), time.monotonic()
        for process in contender.processes:
            process.resume()
        contender.wait_until(lambda: contender.answers() >= before + len(records))
        took_s = time.monotonic() - started
        # Saving and committing is part of semiblind's cost. The peers commit on a timer.
        contender.wait_until(
            contender.has_committed if contender.key == "semiblind" else contender.is_idle
        )
        cpu_s, fit_cpu_s = contender.cpu_s() - cpu_s, contender.fit_cpu_s() - fit_cpu_s

        answers: list[bytes] = []
        reader.follow([contender.sink], since)
        while len(answers) < len(records) and (messages := reader.poll(10)):
            answers += [message.value() or b"" for message in messages]
    _check(contender, records, answers)
    return Cost(1e6 * cpu_s / len(records), len(records) / took_s, fit_cpu_s)


def latencies_ms(contender: Contender, traffic: Traffic, fitting: bool = False) -> FloatArray:
    """From each scheduled send to the answer's arrival at a consumer, at a steady rate.

    With `fitting`, only of the messages that were sent while the fitting process was at work.
    """
    records, feedback = traffic
    arrivals: list[tuple[float, bytes]] = []
    fitter = contender.processes[0].children()[0] if fitting else None
    counted = np.arange(len(records)) >= _LEAD_IN

    def listen(reader: Reader) -> None:
        while len(arrivals) < len(records) and (messages := reader.poll(60)):
            now = time.perf_counter()
            arrivals.extend((now, message.value() or b"") for message in messages)

    with Reader(contender.kafka, fetch_wait_ms=100) as reader:
        reader.follow([contender.sink])
        listener = threading.Thread(target=listen, args=[reader])
        listener.start()
        schedule = time.perf_counter() + 0.1 + np.arange(len(records)) / RATE_PER_S
        for row, (due, (key, value)) in enumerate(zip(schedule.tolist(), records, strict=True)):
            time.sleep(max(due - time.perf_counter(), 0))
            contender.writer.send(contender.source, key, value)
            if feedback and row >= _FEEDBACK_LAG:
                contender.writer.send(contender.feedback, *feedback[row - _FEEDBACK_LAG])
            if fitter and row % 5 == 0 and fitter.status() != psutil.STATUS_RUNNING:
                counted[row : row + 5] = False
        listener.join()
        contender.send(Traffic([], feedback[-_FEEDBACK_LAG:]))
    _check(contender, records, [value for _, value in arrivals])
    arrived = np.empty(len(records))
    for moment, value in arrivals:
        arrived[int(from_json(value)["id"].partition(":")[2])] = moment
    result: FloatArray = 1000 * (arrived - schedule)[counted]
    return result


def _check(contender: Contender, records: Records, answers: Sequence[bytes]) -> None:
    """The id is every message's first field."""
    asked = sorted(value.partition(b",")[0] for _, value in records)
    if asked != sorted(value.partition(b",")[0] for value in answers):
        raise RuntimeError(f"{contender.key} did not answer each message once:\n{contender.log()}")
    if 20 * sum(b'"training"' in value for value in answers) > len(answers):
        raise RuntimeError(f"{contender.key} is not answering from its models:\n{contender.log()}")

"""semiblind alone: more UEs, more scopes, more workers, memory, and the emulator's pace."""

import json
import logging
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.contender import ENVIRONMENT, Contender
from benchmarks.measure import backlog
from benchmarks.workload import Workload

log = logging.getLogger(__name__)

_NEW_UES = 1_000_000
_CHUNK = 100_000
_EMULATOR_S = 3


def scale(workload: Workload, servers: str, folder: Path, rounds: int) -> dict[str, Any]:
    """Medians, except for memory."""
    log.info("%s: scaling", workload.app.name)
    with ExitStack() as stack:
        workers = {
            copies: stack.enter_context(Contender("semiblind", workload, servers, folder, copies))
            for copies in (1, 10, 100)
        }
        for worker in workers.values():
            _wait_for_assignments(worker, 1)
        cases = {"base": (1, 1), "ues_x10": (10, 1), "ues_x100": (100, 1)}
        cases |= {"scopes_x10": (10, 10), "scopes_x100": (100, 100)}
        costs = [
            {
                name: backlog(workers[scopes], workload.traffic(workload.backlog, ues, scopes))
                for name, (ues, scopes) in cases.items()
            }
            for _ in range(rounds)
        ]
        result: dict[str, Any] = {
            f"{name}_cpu_us": median(each[name].cpu_us_per_message for each in costs)
            for name in cases
        }
        workers[100].stop()

        result["one_worker_per_s"] = median(each["scopes_x10"].messages_per_s for each in costs)
        workers[10].add_process()
        _wait_for_assignments(workers[10], 3)
        result["two_workers_per_s"] = median(
            backlog(workers[10], workload.traffic(workload.backlog, 10, 10)).messages_per_s
            for _ in range(rounds)
        )
        workers[10].stop()

        result |= _memory(workers[1])
        if workload.feedback:
            result["request_and_feedback_cpu_us"] = result["base_cpu_us"]
        for name, megabytes in _resident_mb(workers[1]).items():
            result[f"{name}_mb"] = megabytes
    result["emulator_per_s"] = _emulator_rate(workload.app.name, servers)
    return {name: round(value, 1) for name, value in result.items()}


def _wait_for_assignments(worker: Contender, count: int) -> None:
    worker.wait_until(lambda: worker.log().count("serving partitions") >= count)


def _resident_mb(worker: Contender) -> dict[str, float]:
    [process] = worker.processes
    [fitter] = process.children()
    return {"worker": process.memory_info().rss / 1e6, "fitter": fitter.memory_info().rss / 1e6}


def _memory(worker: Contender) -> dict[str, float]:
    """The most that the worker holds in the first and last tenth of a backlog of new UEs."""
    template, before = worker.workload.traffic(_CHUNK, ue_copies=10**9).questions, worker.answers()
    for chunk in range(_NEW_UES // _CHUNK):
        marked = b'":"%d-' % chunk
        worker.writer.send_all(
            worker.source,
            (
                (key, value.replace(b'id":"', b"id" + marked).replace(b'ue":"', b"ue" + marked))
                for key, value in template
            ),
        )
    peaks = [0.0] * 10

    def done() -> bool:
        answered = worker.answers() - before
        tenth = min(10 * answered // _NEW_UES, 9)
        peaks[tenth] = max(peaks[tenth], _resident_mb(worker)["worker"])
        return answered >= _NEW_UES

    worker.wait_until(done)
    return {"backlog_peak_mb": max(peaks), "backlog_end_mb": peaks[-1]}


def _emulator_rate(app: str, servers: str) -> float:
    """Flat out and with no worker, so that it has a core to itself."""
    options = ["--ues=5000", "--speed=inf", f"--duration={_EMULATOR_S}", "--json"]
    command = [sys.executable, "-m", "semiblind", "emulate", app, *options]
    output = subprocess.check_output([*command, f"--bootstrap-servers={servers}"], env=ENVIRONMENT)
    return float(json.loads(output)["sent"] / _EMULATOR_S)

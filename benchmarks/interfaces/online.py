"""A worker's start, and `Client` against it."""

import asyncio
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

import semiblind
from benchmarks.contender import Contender
from benchmarks.interfaces.timing import Timing, cpu_s
from benchmarks.workload import Workload

_SCOPE_COPIES = (1, 20)


def online(workload: Workload, servers: str, folder: Path) -> Iterator[Timing]:
    """A worker starts with saved scopes, and a question waiting for it."""
    for copies in _SCOPE_COPIES:
        yield from _worker(workload, servers, folder, copies)


def _worker(workload: Workload, servers: str, folder: Path, copies: int) -> Iterator[Timing]:
    scopes = copies * len(workload.learners)
    with Contender("semiblind", workload, servers, folder, copies) as worker:
        started = time.monotonic()
        worker.send(workload.traffic(1))
        worker.wait_until(lambda: worker.answers() > 0)
        yield Timing(
            "start to the first answer, by the clock", scopes, "scopes", time.monotonic() - started
        )
        worker.wait_until(lambda: "serving partitions" in worker.log())
        yield Timing("start and whole restore", scopes, "scopes", worker.cpu_s())
        if copies == 1:
            with semiblind.Client(workload.app.name, kafka=worker.kafka) as client:
                yield from _client(client, workload.questions)
                started = time.monotonic()
                client.figures(next(iter(workload.learners)))
                yield Timing("Client.figures, by the clock", 1, "call", time.monotonic() - started)


def _client(client: Any, recorded: list[Any]) -> Iterator[Timing]:
    questions = [{name: v for name, v in each.items() if name != "id"} for each in recorded]
    few, many = questions[:300], questions[:10_000]

    async def gather() -> None:
        await asyncio.gather(*(client.ask_async(**each) for each in many))

    started = time.monotonic()
    seconds = cpu_s(lambda: [client.ask(**each) for each in few])
    yield Timing("Client.ask, by the clock", len(few), "questions", time.monotonic() - started)
    yield Timing("Client.ask", len(few), "questions", seconds)
    yield Timing("Client.ask_all", len(many), "questions", cpu_s(partial(client.ask_all, many)))
    yield Timing("Client.ask_async", len(many), "questions", cpu_s(lambda: asyncio.run(gather())))

"""Real workers on the in-memory broker, each on an event loop of its own, in virtual time."""

import asyncio
import json
import selectors
import time
from collections import Counter
from itertools import count

from pydantic_core import to_json

from semiblind.stream_apps.runtime.fit_process import FitError
from semiblind.stream_apps.runtime.monitor import Monitor
from semiblind.stream_apps.runtime.ownership import Ownership
from semiblind.stream_apps.runtime.series import Series
from semiblind.stream_apps.runtime.settings import WorkerSettings
from semiblind.stream_apps.runtime.worker import Worker
from tests.runtime.memory import KAFKA, Cluster, Connection


class Process(selectors.SelectSelector):
    """A worker that runs only when the world lets it: its loop stops where it would wait."""

    def __init__(self, world, settings):
        super().__init__()
        self.ownership = Ownership(KAFKA.session_timeout_s)
        self.connection, self.monitor = (
            Connection(world.cluster),
            Monitor(world.app, self.ownership),
        )
        self.is_frozen, self.wakes_at, self.fit_starts = False, 0, []
        self._world, self._stop = world, asyncio.Event()
        self.loop = asyncio.SelectorEventLoop(self)
        self.task = self.loop.create_task(self._work(settings))

    async def _work(self, settings):
        parts = self.connection, self._fit, self.ownership, self.monitor
        await Worker(self._world.app, settings, *parts).run(self._stop)

    async def _fit(self, run, timeout_s):
        self.fit_starts.append(time.monotonic())
        await asyncio.sleep(min(self._world.fit_s, timeout_s))
        if self._world.fit_s > timeout_s:
            raise FitError(f"it took more than {timeout_s:g} s")
        return run(), self._world.fit_s

    def select(self, timeout=None):
        if timeout != 0:
            self.wakes_at = time.monotonic() + (timeout or 1)
            self.loop.stop()
        return []

    def freeze(self):
        """For good, it stands for kill -9."""
        self.is_frozen = True

    def thaw(self):
        self.is_frozen = False

    def terminate(self):
        self._stop.set()
        self._world.until(self.task.done)
        self.task.result()

    def health(self):
        return self.monitor.health()

    def series(self):
        samples = (s for family in Series(self.monitor).collect() for s in family.samples)
        return {s.name.removeprefix("semiblind_"): s.value for s in samples}


class World:
    def __init__(self, app, monkeypatch):
        self.app, self.contract, self.cluster = app, app.contract, Cluster(app.contract)
        self.processes, self.fit_s, self._ids = [], 0.1, count()
        self._now = 1000.0
        monkeypatch.setattr(time, "monotonic", lambda: self._now)
        monkeypatch.setattr(time, "time", lambda: 1.8e9 + self._now)

    def start(self, wait=True, **settings):
        self.processes.append(process := Process(self, WorkerSettings(**settings)))
        if wait:
            self.until(lambda: process.ownership.cursors and process.health()["status"] == "ok")
        return process

    def run(self, seconds, each_second=lambda: None):
        for step in range(round(seconds * 10)):
            if step % 10 == 0:
                each_second()
            self._run_until(self._now + 0.1)

    def until(self, condition, limit_s=60):
        for _ in range(limit_s * 10):
            if value := condition():
                return value
            self.run(0.1)
        failures = [p.task.exception() for p in self.processes if p.task.done()]
        raise AssertionError(f"gave up waiting; workers ended with {failures}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.processes:
            while tasks := asyncio.all_tasks(process.loop):
                for task in tasks:
                    task.cancel()
                process.loop.run_forever()
            process.loop.close()

    def send(self, messages, channel=None, **where):
        channel = channel or self.contract.questions
        for message in messages:
            self.cluster.append(channel.topic, channel.key_of(message), to_json(message), **where)

    def command(self, scope, action, body=b"", **fields):
        """The event that answers it."""
        line = {"id": f"c{next(self._ids)}", "scope": scope, "action": action, **fields}
        self.cluster.append(self.contract.commands, scope, json.dumps(line).encode() + b"\n" + body)
        replies = lambda: [e for e in self.events() if e["detail"].get("id") == line["id"]]  # noqa: E731
        return self.until(replies)[0]

    def restart(self, **settings):
        """kill -9, and a new worker that has nothing but the topics."""
        for process in self.processes:
            process.freeze()
        process = self.start(**settings)
        self.run(2)
        return process

    def letters(self):
        return self.cluster.read("dead-letters")

    def answers(self):
        return self.cluster.read(self.contract.answers.topic)

    def repeats(self):
        """Answers too many. It fails if any question has none."""
        answered = Counter(answer["id"] for answer in self.answers())
        assert answered.keys() == {
            m["id"] for m in self.cluster.read(self.contract.questions.topic)
        }
        return answered.total() - len(answered)

    def events(self, name=None, scope=None):
        events = (each for each in self.cluster.read("metrics") if each["kind"] == "event")
        return [e for e in events if name in (None, e["event"]) and scope in (None, e["scope"])]

    def snapshots(self, scope=None):
        snapshots = (each for each in self.cluster.read("metrics") if each["kind"] == "snapshot")
        return [each for each in snapshots if scope in (None, each["scope"])]

    def _run_until(self, end):
        while True:
            for process in self.processes:
                if not (process.is_frozen or process.task.done()):
                    process.loop.run_forever()
            live = [p for p in self.processes if not (p.is_frozen or p.task.done())]
            if self._now >= end:
                return
            self._now = min(end, *(p.wakes_at + 1e-6 for p in live), end)

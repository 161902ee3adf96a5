"""Starts every app, its emulator and the dashboard, and follows them until the end."""

import json
import signal
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.live import Live

from semiblind.apps import APPS, App
from semiblind.cli.demo.children import Children
from semiblind.cli.demo.view import View
from semiblind.contracts.topics import METRICS
from semiblind.kafka.connection import PATIENCE_S
from semiblind.kafka.reader import Reader
from semiblind.kafka.settings import KafkaSettings
from semiblind.kafka.topics import prepare_topics

_EMULATORS = [f"emulate {app}" for app in APPS]


def run_demo(
    kafka: KafkaSettings,
    variables: Mapping[str, str],
    duration_s: float | None,
    port: int,
    console: Console,
) -> dict[str, Any]:
    """The summary, after `duration_s` of traffic or an interrupt. The children get `variables`."""
    stop, view = threading.Event(), View()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())
    for app in APPS.values():
        brokers = prepare_topics(kafka, app.contract, PATIENCE_S)

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="semiblind-demo-")))
        reader = stack.enter_context(Reader(kafka, max(brokers.fetch_wait_ms, 100)))
        reader.follow([kafka.topic(METRICS)])
        # An empty variable counts as unset, and the prefix may be empty.
        prefix = f"--topic-prefix={kafka.topic_prefix}"
        children = stack.enter_context(Children(folder, variables, prefix))
        live = stack.enter_context(Live(view, console=console, auto_refresh=False))

        def follow_until(done: Callable[[], object]) -> bool:
            while not done():
                for message in reader.poll(0):
                    if (line := view.add(message.value())) and not console.is_terminal:
                        console.print(line, soft_wrap=True)
                live.refresh()
                if stop.wait(0.25):
                    return False
                children.check()
            return True

        children.start("dashboard", f"--port={port}")
        for app in APPS.values():
            children.start(f"run {app.name}", "--http-port=0", *app.demo.worker_flags)
        if not follow_until(lambda: _are_ready(children)):
            return {name: _summary(app, view, {}) for name, app in APPS.items()}
        view.status = (
            f"{children.output('dashboard').strip()}   Ctrl-C stops everything.\n"
            f"Kafka: {kafka.bootstrap_servers}   Its topics start with {kafka.topic_prefix!r}."
        )
        if not console.is_terminal:
            console.print(view.status, soft_wrap=True)
        limit = [] if duration_s is None else [f"--duration={duration_s}"]
        for name in _EMULATORS:
            children.start(name, "--scenario=demo-acting", "--json", *limit)
        if follow_until(lambda: all(map(children.has_ended, _EMULATORS))):
            last_snapshot_due = time.monotonic() + 1.5
            follow_until(lambda: time.monotonic() > last_snapshot_due)
        view.status = "The demo has ended."
        children.stop(*_EMULATORS)
        return {
            name: _summary(app, view, json.loads(children.output(f"emulate {name}") or "{}"))
            for name, app in APPS.items()
        }


def is_free(port: int) -> bool:
    """Whether a loopback port can be listened on."""
    try:
        socket.create_server(("127.0.0.1", port)).close()
    except OSError:
        return False
    return True


def _are_ready(children: Children) -> bool:
    serving = all("serving partitions" in children.log(f"run {app}") for app in APPS)
    return serving and children.output("dashboard").endswith("\n")


def _summary(app: App, view: View, tally: Mapping[str, int]) -> dict[str, Any]:
    snapshots = view.snapshots[app.name].values()
    return {
        app.contract.questions.topic.rpartition(".")[2]: tally.get("sent"),
        app.demo.answers: tally.get("answers"),
        "phase": "blind" if {each["phase"] for each in snapshots} == {"blind"} else "training",
        "model_version": max((each["model_version"] for each in snapshots), default=0),
        "accuracy": view.accuracy(app.name),
    }

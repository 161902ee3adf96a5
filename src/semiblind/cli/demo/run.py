"""Starts both apps, their emulators and the dashboard, and follows them until the end."""

import json
import signal
import socket
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from pydantic import SecretStr
from rich.console import Console
from rich.live import Live

from semiblind.apps import APPS
from semiblind.cli.demo.children import Children
from semiblind.cli.demo.view import View
from semiblind.cli.options import variable_name
from semiblind.contracts.topics import METRICS
from semiblind.kafka.connection import PATIENCE_S
from semiblind.kafka.reader import Reader
from semiblind.kafka.settings import KafkaSettings
from semiblind.kafka.topics import prepare_topics

_EMULATORS = [f"emulate {app}" for app in APPS]


def run_demo(
    kafka: KafkaSettings, duration_s: float | None, port: int, console: Console
) -> dict[str, Any]:
    """The summary, after `duration_s` of traffic or an interrupt."""
    stop, view = threading.Event(), View()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())
    for app in APPS:
        brokers = prepare_topics(kafka, APPS[app].contract, PATIENCE_S)

    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="semiblind-demo-")))
        reader = stack.enter_context(Reader(kafka, max(brokers.fetch_wait_ms, 100)))
        reader.follow([kafka.topic(METRICS)])
        children = stack.enter_context(Children(folder, _variables(kafka)))
        live = stack.enter_context(Live(view, console=console, auto_refresh=False))

        def follow_until(done: Callable[[], object]) -> bool:
            while not done():
                for message in reader.poll(0):
                    if (line := view.add(message.value())) and not console.is_terminal:
                        console.print(line)
                live.refresh()
                if stop.wait(0.25):
                    return False
                children.check()
            return True

        children.start("dashboard", f"--port={port}")
        children.start("run decoupling", "--http-port=0")
        # A site's usual 200 audits span over a minute, which would blur the demo's change.
        children.start("run beams", "--http-port=0", "--accuracy-window=50")
        if not follow_until(lambda: _are_ready(children)):
            return _summary(view, {})
        view.status = f"{children.output('dashboard').strip()}   Ctrl-C stops everything."
        if not console.is_terminal:
            console.print(view.status)
        limit = [] if duration_s is None else [f"--duration={duration_s}"]
        for name in _EMULATORS:
            children.start(name, "--scenario=demo", "--json", *limit)
        if follow_until(lambda: all(map(children.has_ended, _EMULATORS))):
            last_snapshot_due = time.monotonic() + 1.5
            follow_until(lambda: time.monotonic() > last_snapshot_due)
        view.status = "The demo has ended."
        children.stop(*_EMULATORS)
        tallies = {app: json.loads(children.output(f"emulate {app}") or "{}") for app in APPS}
        return _summary(view, tallies)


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


def _variables(kafka: KafkaSettings) -> dict[str, str]:
    """Not flags: a password on a command line shows in the process list."""
    return {
        variable_name(name): value.get_secret_value()
        if isinstance(value, SecretStr)
        else str(value)
        for name, value in kafka
        if value is not None
    }


def _summary(view: View, tallies: dict[Any, dict[str, int]]) -> dict[str, Any]:
    phases = {snapshot["phase"] for snapshot in view.snapshots["decoupling"].values()}
    versions = [snapshot["model_version"] for snapshot in view.snapshots["beams"].values()]
    decoupling, beams = tallies.get("decoupling", {}), tallies.get("beams", {})
    return {
        "decoupling": {
            "reports": decoupling.get("sent"),
            "decisions": decoupling.get("answers"),
            "phase": "blind" if phases == {"blind"} else "training",
            "accuracy": view.accuracy("decoupling"),
        },
        "beams": {
            "requests": beams.get("sent"),
            "answers": beams.get("answers"),
            "model_version": max(versions, default=0),
            "accuracy": view.accuracy("beams"),
        },
    }

"""A worker as an operating-system process: signals, the watchdog and the exit status."""

import asyncio
import faulthandler
import gc
import logging
import os
import signal
import sys
from typing import Any, NoReturn

from semiblind.errors import UserError
from semiblind.kafka.settings import KafkaSettings
from semiblind.stream_apps.runtime.app import StreamApp
from semiblind.stream_apps.runtime.fit_process import FitProcess
from semiblind.stream_apps.runtime.http import serve_http
from semiblind.stream_apps.runtime.kafka.broker import Broker
from semiblind.stream_apps.runtime.monitor import Monitor
from semiblind.stream_apps.runtime.ownership import Ownership
from semiblind.stream_apps.runtime.settings import WorkerSettings
from semiblind.stream_apps.runtime.worker import Worker

log = logging.getLogger(__name__)

_DRAIN_S = 8


def run_worker(app: StreamApp, kafka: KafkaSettings, settings: WorkerSettings) -> NoReturn:
    """Exits with 0 after SIGTERM or SIGINT, and with 1 after any error."""
    fits = FitProcess(app.fit_modules)

    def leave(status: int) -> NoReturn:
        fits.close()
        # A normal exit would wait for threads that may be waiting for a broker.
        os._exit(status)

    def give_up(*_: object) -> NoReturn:
        log.error("could not commit in %d s; the latest input will be answered again", _DRAIN_S)
        leave(1)

    signal.signal(signal.SIGALRM, give_up)
    # A fetch allocates thousands of short-lived objects, none of them in a cycle.
    gc.set_threshold(50_000)
    # While a checkpoint is being encoded, answering waits this long for the interpreter.
    sys.setswitchinterval(0.0002)
    try:
        asyncio.new_event_loop().run_until_complete(_work(app, kafka, settings, fits))
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        leave(1)
    except Exception:
        log.exception("the worker failed; what it had not committed will be answered again")
        leave(1)
    log.info("stopped")
    leave(0)


async def _work(
    app: StreamApp, kafka: KafkaSettings, settings: WorkerSettings, fits: FitProcess
) -> None:
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    monitor = Monitor(app, ownership := Ownership(kafka.session_timeout_s))

    def on_signal(*_: object) -> None:
        # Not the loop's own handler, so that the deadline holds even if the loop is blocked.
        signal.alarm(signal.alarm(0) or _DRAIN_S)
        loop.call_soon_threadsafe(stop.set)

    def feed_watchdog() -> None:
        faulthandler.dump_traceback_later(settings.stall_timeout_s, exit=True)
        loop.call_later(settings.stall_timeout_s / 10, feed_watchdog)

    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, on_signal)
    feed_watchdog()
    await serve_http(monitor, settings)
    ready: asyncio.Future[Any] = asyncio.gather(
        asyncio.to_thread(Broker, kafka, app.contract), asyncio.to_thread(app.warm_up)
    )
    stopped = asyncio.ensure_future(stop.wait())
    await asyncio.wait([ready, stopped], return_when=asyncio.FIRST_COMPLETED)
    if not stop.is_set():
        gc.freeze()
        await Worker(app, settings, ready.result()[0], fits.run, ownership, monitor).run(stop)

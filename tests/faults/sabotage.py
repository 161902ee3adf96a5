"""Runs `semiblind` with one part broken: `python sabotage.py HOW run decoupling`."""

import signal
import sys
import time

from semiblind.cli.main import main
from semiblind.kafka.reader import Reader
from semiblind.kafka.writer import Writer
from semiblind.stream_apps.runtime.dispatch import Dispatcher
from semiblind.stream_apps.runtime.outbox import Outbox


def on_sigusr1(trouble):
    """The batch handler gets into trouble once the process has had SIGUSR1."""
    signals, answer = [], Dispatcher._answer
    signal.signal(signal.SIGUSR1, lambda *_: signals.append(True))
    Dispatcher._answer = lambda *args: trouble() if signals else answer(*args)


def read_after_sigusr1():
    signals, read_span = [], Reader.read_span
    signal.signal(signal.SIGUSR1, lambda *_: signals.append(True))

    def held(*args):
        print("about to read", flush=True)
        while not signals:
            time.sleep(0.05)
        yield from read_span(*args)

    Reader.read_span = held


async def confirm_nothing(_):
    pass


match sys.argv.pop(1):
    case "raise":
        on_sigusr1(lambda: 1 / 0)
    case "hang":
        on_sigusr1(lambda: time.sleep(3600))
    case "pause-restore":
        read_after_sigusr1()
    case "skip-confirm":
        assert hasattr(Outbox, "confirm")
        Outbox.confirm, Writer.pending = confirm_nothing, lambda _: 0
main()

"""Lets a command that talks to Kafka finish its work after Ctrl-C."""

import itertools
import signal
import threading

_GRACE_S = 7


def stop_on_signal() -> threading.Event:
    """Set by SIGINT or SIGTERM. A command that is stuck, perhaps on a broker, ends soon after."""
    stop, signals = threading.Event(), itertools.count()

    def on_signal(*_: object) -> None:
        # A second signal may interrupt this handler while it holds the event's lock.
        if next(signals):
            return
        stop.set()
        if hasattr(signal, "alarm"):
            signal.alarm(_GRACE_S)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, on_signal)
    return stop

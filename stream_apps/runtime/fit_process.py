"""The process in which models are fitted, so that a fit never holds up an answer.

The timeout of a process pool starts when a process takes its task, and so never ends one that hangs
before that.
"""

import asyncio
import gc
import importlib
import os
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection

from semiblind.arrays import Arrays


class FitError(Exception):
    """The fit raised, hung, or took its process down."""


class FitProcess:
    """One fit at a time. A process that has died or hung is replaced."""

    def __init__(self, modules: Sequence[str]) -> None:
        self._modules = modules
        self._start()

    async def run(self, fit: Callable[[], Arrays], timeout_s: float) -> tuple[Arrays, float]:
        """The model, and the CPU seconds that it took."""
        return await asyncio.to_thread(self._run, fit, timeout_s)

    def _run(self, fit: Callable[[], Arrays], timeout_s: float) -> tuple[Arrays, float]:
        if self._process.poll() is not None:
            self._replace()
        # Killing it also ends a send to a process that has stopped reading.
        timer = threading.Timer(timeout_s, self._process.kill)
        timer.start()
        try:
            self._pipe.send(fit)
            result: tuple[Arrays, float] | str = self._pipe.recv()
        except (EOFError, OSError):
            late = timer.finished.wait(0.1)
            status = self._replace()
            raise FitError(
                f"it took more than {timeout_s:g} s" if late else f"its process ended ({status})"
            ) from None
        except Exception as error:
            raise FitError(f"it cannot be passed between processes: {error!r}") from None
        finally:
            timer.cancel()
        if isinstance(result, str):
            raise FitError(result)
        return result

    def close(self) -> None:
        """End the process for good."""
        self._closed = True
        self._process.kill()
        self._process.wait()

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno()), *self._modules],
                stdin=subprocess.PIPE,
                pass_fds=[theirs.fileno()],
                # Ctrl-C is for the worker, which ends this process after it has drained.
                process_group=0,
            )
        self._pipe = Connection(ours.detach())
        self._closed = False

    def _replace(self) -> int:
        with self._process as old:
            old.kill()
        self._pipe.close()
        if not self._closed:
            self._start()
        return old.returncode


def _serve(pipe: Connection, modules: Sequence[str]) -> None:
    threading.Thread(target=_exit_with_worker, daemon=True).start()
    # scikit-learn loads pandas if it can, which no fit needs.
    sys.modules["pandas"] = None  # type: ignore[assignment]
    for module in modules:
        importlib.import_module(module)
    del sys.modules["pandas"]
    # Reading samples sets off collections, which would otherwise go through all those modules.
    gc.freeze()
    # Enough to let answers go first. Much more, and a busy machine would never finish a fit.
    os.nice(4)
    while True:
        fit, started = pipe.recv(), time.process_time()
        try:
            result = fit(), time.process_time() - started
        except Exception as error:
            pipe.send(repr(error)[:500])
        else:
            pipe.send(result)


def _exit_with_worker() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    try:
        _serve(Connection(int(sys.argv[1])), sys.argv[2:])
    except (EOFError, OSError):
        os._exit(0)

"""The demo's processes. None outlives it."""

import os
import subprocess
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from semiblind.errors import UserError

_GRACE_S = 9


class Children:
    """A context manager over `semiblind` commands, whose output goes to files in `folder`."""

    def __init__(self, folder: Path, variables: Mapping[str, str], *flags: str) -> None:
        """Every command gets the variables and the flags."""
        self._flags = flags
        self._folder, self._environment = folder, {**os.environ, **variables}
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop(*self._processes)

    def start(self, name: str, *options: str) -> None:
        """`name` is the command, such as "run beams"."""
        with self._file(name, "out").open("wb") as out, self._file(name, "err").open("wb") as err:
            self._processes[name] = subprocess.Popen(
                [sys.executable, "-P", "-m", "semiblind", *name.split(), *options, *self._flags],
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                env=self._environment,
            )

    def output(self, name: str) -> str:
        """Its standard output so far."""
        return self._file(name, "out").read_text(errors="replace")

    def log(self, name: str) -> str:
        """Its standard error so far."""
        return self._file(name, "err").read_text(errors="replace")

    def has_ended(self, name: str) -> bool:
        """Whether a command that was started has exited."""
        return self._processes[name].poll() is not None

    def check(self) -> None:
        """UserError if any has failed."""
        for name, process in self._processes.items():
            if process.poll():
                last_lines = "\n".join(self.log(name).splitlines()[-15:])
                raise UserError(f"`semiblind {name}` ended ({process.returncode}):\n{last_lines}")

    def stop(self, *names: str) -> None:
        """Ask them to end, and kill those that do not."""
        processes, deadline = [self._processes[name] for name in names], time.monotonic() + _GRACE_S
        for process in processes:
            process.terminate()
        for process in processes:
            try:
                process.wait(max(deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                process.kill()
                process.wait()

    def _file(self, name: str, stream: str) -> Path:
        return self._folder / f"{name}.{stream}"

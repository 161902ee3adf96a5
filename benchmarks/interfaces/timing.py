"""CPU time of calls and of commands."""

import resource
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.contender import ENVIRONMENT

SEED = 4242
"""Of every input here. No default was chosen on it."""


class Timing(NamedTuple):
    """One line of the table."""

    what: str
    size: int
    unit: str
    seconds: float
    """Of CPU, unless `what` says otherwise."""


def cpu_s(call: Callable[[], object]) -> float:
    """Of all this process's threads."""
    started = time.process_time()
    call()
    return time.process_time() - started


def command_cpu_s(*args: object) -> float:
    """Of a `semiblind` command, with its start."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.check_output([sys.executable, "-m", "semiblind", *map(str, args)], env=ENVIRONMENT)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

"""CPU time of calls and of commands."""

import resource
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks.contender import ENVIRONMENT, ROOT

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


def python_cpu_s(*args: object, tree: Path = ROOT) -> tuple[float, str]:
    """Of a Python process that imports semiblind from `tree`, and what it printed."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    output = subprocess.check_output(
        [sys.executable, "-P", *map(str, args)],
        env=ENVIRONMENT | {"PYTHONPATH": str(tree / "src")},
        text=True,
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, output


def command_cpu_s(*args: object, tree: Path = ROOT) -> float:
    """Of a `semiblind` command, with its start."""
    return python_cpu_s("-m", "semiblind", *args, tree=tree)[0]

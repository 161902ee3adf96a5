"""A study's progress, on standard error."""

import sys
from collections.abc import Collection, Iterator
from typing import TypeVar

from semiblind.progress import progress_bar

Step = TypeVar("Step")


def progress(steps: Collection[Step], stage: str) -> Iterator[Step]:
    """Wraps a stage's loop: a bar in a terminal, and elsewhere a line as the stage starts."""
    if not sys.stderr.isatty():
        print(f"{stage} ({len(steps):,} steps)", file=sys.stderr, flush=True)
    with progress_bar(stage, len(steps)) as advance:
        for step in steps:
            yield step
            advance(1)

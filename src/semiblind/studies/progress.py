"""A study's progress, on standard error."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol, TypeVar

from semiblind.progress import progress_bar

Step = TypeVar("Step")


class Progress(Protocol):
    """Wraps a stage's loop: `for size in progress(sizes, "Algorithm 1"): ...`."""

    def __call__(self, steps: Sequence[Step], stage: str) -> Iterable[Step]: ...


def show_progress(steps: Sequence[Step], stage: str) -> Iterator[Step]:
    """A bar in a terminal; elsewhere, a line as the stage starts."""
    if not sys.stderr.isatty():
        print(f"{stage} ({len(steps):,} steps)", file=sys.stderr, flush=True)
    with progress_bar(stage, len(steps)) as advance:
        for step in steps:
            yield step
            advance(1)


def no_progress(steps: Sequence[Step], stage: str) -> Iterable[Step]:
    return steps

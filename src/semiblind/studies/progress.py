"""A study's progress, on standard error."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Protocol, TypeVar

from rich.console import Console
from rich.progress import track

Step = TypeVar("Step")


class Progress(Protocol):
    """Wraps a stage's loop: `for size in progress(sizes, "Algorithm 1"): ...`."""

    def __call__(self, steps: Sequence[Step], stage: str) -> Iterable[Step]: ...


def show_progress(steps: Sequence[Step], stage: str) -> Iterator[Step]:
    """A bar in a terminal; elsewhere, a line as the stage starts."""
    console = Console(stderr=True, markup=False, highlight=False)
    if console.is_terminal:
        yield from track(steps, f"{stage:<32}", console=console)
    else:
        console.print(f"{stage} ({len(steps):,} steps)")
        yield from steps


def no_progress(steps: Sequence[Step], stage: str) -> Iterable[Step]:
    return steps

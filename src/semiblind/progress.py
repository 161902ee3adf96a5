"""A progress bar, for commands and notebooks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

from rich.console import Console
from rich.progress import Progress


@contextmanager
def progress_bar(
    description: str, total: int | None, wanted: bool = True
) -> Iterator[Callable[[int], None]]:
    """A function that takes how much more is done. It draws only in a terminal or a notebook."""
    console = Console(stderr=True)
    is_seen = wanted and (console.is_terminal or console.is_jupyter)
    with Progress(console=console, transient=True, disable=not is_seen) as bar:
        yield partial(bar.advance, bar.add_task(description, total=total))

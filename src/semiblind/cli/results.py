"""How `evaluate`, `compare` and `replay` show a result, and the files that they write."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from semiblind.cli.output import printable, show
from semiblind.errors import UserError

_PICTURES = (".png", ".svg", ".pdf")

PlotFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help=f"Draw the result: {', '.join(_PICTURES)}.")
]


def show_result(result: object) -> None:
    """Notes may quote a file, which must not steer the terminal."""
    show(*map(printable, str(result).splitlines()))


def check_outputs(inputs: Sequence[Path], plot: Path | None, *others: Path | None) -> None:
    """Refuses before a long run what would fail after it, or would replace an input."""
    if plot and plot.suffix.lower() not in _PICTURES:
        raise UserError(f"cannot draw {plot}: expected a name ending in {', '.join(_PICTURES)}")
    taken = {path.resolve() for path in inputs}
    for path in filter(None, (plot, *others)):
        if path.resolve() in taken:
            raise UserError(f"cannot write {path}: this command reads or writes it already")
        if path.is_dir() or not path.parent.is_dir():
            raise UserError(f"cannot write {path}: expected a file in a directory that exists")
        taken.add(path.resolve())


def save_plot(result: Any, path: Path | None) -> None:
    """Draw a result's plot, if one is wanted."""
    if path is not None:
        from matplotlib.figure import Figure

        figure = Figure(figsize=(7, 4), layout="constrained")
        result.plot(figure.add_subplot())
        try:
            figure.savefig(path, dpi=130)
        except OSError as error:
            raise UserError(f"cannot write {path}: {error.strerror}") from None

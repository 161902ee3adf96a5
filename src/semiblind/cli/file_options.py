"""The argument of every command that reads users' files. `FileSettings` gives the options."""

from pathlib import Path
from typing import Annotated

import typer

_HELP = "Measurements: CSV, TSV, xls, xlsx, gzip or zip, a gNB's log or an F1AP capture."

Files = Annotated[list[Path], typer.Argument(metavar="FILE...", help=_HELP)]
OptionalFiles = Annotated[list[Path] | None, typer.Argument(metavar="[FILE]...", help=_HELP)]

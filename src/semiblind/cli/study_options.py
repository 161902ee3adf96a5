"""The options that both studies have."""

from pathlib import Path
from typing import Annotated

import typer

from semiblind.errors import UserError

File = Annotated[
    Path | None,
    typer.Argument(help="CSV, TSV, gzip, xls or xlsx. Without it, the emulator makes the data."),
]
Out = Annotated[
    Path, typer.Option("--out", metavar="DIR", help="Folder for the report, pictures and numbers.")
]
ScenarioName = Annotated[
    str | None,
    typer.Option("--scenario", help="What to emulate: paper (the default), demo or a TOML file."),
]


def check_source(
    file: Path | None, scenario: str | None, sheet: str | None, columns: list[str] | None
) -> None:
    """Refuses options that would have no effect."""
    if file is not None and scenario is not None:
        raise UserError("--scenario is for the emulator; give either it or a FILE")
    if file is None and (sheet is not None or columns):
        raise UserError("--sheet and --column describe a FILE, and none was given")

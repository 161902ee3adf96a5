"""The options of every command that reads a user's file."""

from typing import Annotated

import typer

from semiblind.errors import UserError

Sheet = Annotated[
    str | None,
    typer.Option("--sheet", help="The workbook's sheet. By default, the one that has the columns."),
]
Columns = Annotated[
    list[str] | None,
    typer.Option(
        "--column",
        metavar="OURS=THEIRS",
        help="Your name for one of our columns, such as ue=IMSI. A * stands for the AP or beam, "
        "as in 'P_sub6_cell_*=RSRP*'. Repeatable.",
    ),
]


def parse_columns(pairs: list[str] | None) -> dict[str, str]:
    """The file's column names by ours."""
    columns: dict[str, str] = {}
    for pair in pairs or []:
        ours, _, theirs = (part.strip() for part in pair.partition("="))
        if not ours or not theirs:
            raise UserError(f'--column is "{pair}"; expected OURS=THEIRS, such as ue=IMSI')
        if columns.setdefault(ours, theirs) != theirs:
            raise UserError(f'--column maps {ours} to both "{columns[ours]}" and "{theirs}"')
    return columns

"""What the commands share in showing results."""

import json
import re
from collections.abc import Mapping, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Control characters as JSON escapes, so that an id cannot steer the terminal."""
    return _CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text)


def figure(value: float | None, form: str = ".3f") -> str:
    """A dash where there is nothing to show."""
    return "-" if value is None else format(value, form)


def table(headings: Sequence[str], rows: Sequence[Sequence[str]], left: int = 1) -> Table:
    """The first `left` columns hold words and the others numbers. No cell is read as markup."""
    result = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for column, heading in enumerate(headings):
        result.add_column(heading, justify="left" if column < left else "right", overflow="fold")
    for row in rows:
        result.add_row(*(Text(printable(cell)) for cell in row))
    return result


def show(*parts: Table | str) -> None:
    """Print to standard output."""
    console = Console(markup=False, highlight=False, emoji=False)
    for part in parts:
        console.print(part, soft_wrap=isinstance(part, str))


def show_result(result: object) -> None:
    """Notes may quote a file, which must not steer the terminal."""
    show(*map(printable, str(result).splitlines()))


def show_json(result: Mapping[str, object]) -> None:
    """One JSON object on standard output."""
    print(json.dumps(result, indent=2))

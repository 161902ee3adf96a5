"""A study's report: one self-contained HTML page, its figures as PNG and its numbers as CSV."""

import base64
import csv
import io
import math
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from urllib.parse import quote

from matplotlib.figure import Figure

from semiblind.errors import UserError
from semiblind.measurements.cells import protect
from semiblind.studies.style import plot_style

Cell = str | int | float | None
"""None and NaN are values that are missing."""


@dataclass(frozen=True)
class Table:
    """Shown in the page to three decimals, and written in full as `<report>-<name>.csv`."""

    name: str
    caption: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]


@dataclass(frozen=True)
class Picture:
    """Written as `<report>-<name>.png`, with the numbers that it draws as `<report>-<name>.csv`."""

    name: str
    caption: str
    figure: Figure
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]


Block = str | Table | Picture
"""A string is a paragraph of plain text."""


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Report:
    name: str
    """Starts every file's name, so that studies can share a folder."""
    title: str
    facts: Mapping[str, str]
    """What was studied and how, listed under the title."""
    sections: Sequence[Section]


def prepare_folder(out: Path) -> None:
    """Create the folder, or refuse it. Call this before the work, so that none is lost."""
    if out.exists() and not out.is_dir():
        raise UserError(f"--out {out} is a file; expected a directory")
    try:
        out.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=out).close()
    except OSError as error:
        raise UserError(f"cannot write in {out}: {error.strerror}") from error


def write_report(report: Report, out: Path) -> Path:
    """Write everything into `out`, and return the page, `<report>.html`."""
    prepare_folder(out)
    template = files("semiblind.studies").joinpath("templates/report.html").read_text("utf-8")
    page = out / f"{report.name}.html"
    facts = [f"<dt>{escape(k)}</dt><dd>{escape(v)}</dd>" for k, v in report.facts.items()]
    contents, body = [], []
    try:
        for number, section in enumerate(report.sections, 1):
            contents.append(f'<a href="#section-{number}">{escape(section.title)}</a>')
            body.append(f'<h2 id="section-{number}">{escape(section.title)}</h2>')
            body += [_write_block(block, report.name, out) for block in section.blocks]
        text = Template(template).substitute(
            title=escape(report.title),
            facts="\n".join(facts),
            contents="\n".join(contents),
            body="\n".join(body),
        )
        page.write_text(text, encoding="utf-8", errors="replace")
    except OSError as error:
        raise UserError(f"cannot write {error.filename or out}: {error.strerror}") from error
    return page


def table_text(table: Table) -> str:
    """For a terminal: text to the left and numbers to the right."""
    lines = [[_shown(cell) for cell in row] for row in (table.columns, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    sides = ["<" if text else ">" for text in _textual(table)]
    return "\n".join(
        "  ".join(f"{c:{side}{width}}" for c, side, width in zip(line, sides, widths, strict=True))
        for line in lines
    )


def _write_block(block: Block, report_name: str, out: Path) -> str:
    """Write the block's files, and return its HTML."""
    if isinstance(block, str):
        return f"<p>{escape(block)}</p>"
    stem = f"{report_name}-{block.name}"
    _write_csv(block, out / f"{stem}.csv")
    if isinstance(block, Table):
        content = _table_html(block)
    else:
        png = _png(block.figure)
        (out / f"{stem}.png").write_bytes(png)
        source = f"data:image/png;base64,{base64.b64encode(png).decode()}"
        content = f'<img src="{source}" alt="{escape(block.caption)}">'
    link = f'<a href="./{quote(stem)}.csv">{escape(stem)}.csv</a>'
    return f"<figure>{content}<figcaption>{escape(block.caption)} {link}</figcaption></figure>"


def _png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    with plot_style():
        figure.savefig(buffer, format="png", metadata={"Software": None})
    return buffer.getvalue()


def _write_csv(block: Table | Picture, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(
            ["" if _missing(c) else protect(c) if isinstance(c, str) else c for c in row]
            for row in (block.columns, *block.rows)
        )


def _textual(table: Table) -> list[bool]:
    return [
        any(isinstance(row[column], str) for row in table.rows)
        for column in range(len(table.columns))
    ]


def _table_html(table: Table) -> str:
    textual = _textual(table)

    def line(tag: str, cells: Sequence[Cell]) -> str:
        return "".join(
            f'<{tag} class="{"text" if text else "number"}">{escape(_shown(cell))}</{tag}>'
            for cell, text in zip(cells, textual, strict=True)
        )

    lines = [line("th", table.columns), *(line("td", row) for row in table.rows)]
    return "<table>" + "\n".join(f"<tr>{cells}</tr>" for cells in lines) + "</table>"


def _shown(cell: Cell) -> str:
    if _missing(cell):
        return "\N{EN DASH}"
    if isinstance(cell, str):
        return cell
    return f"{cell:,.3f}" if isinstance(cell, float) else f"{cell:,}"


def _missing(cell: Cell) -> bool:
    return cell is None or (isinstance(cell, float) and math.isnan(cell))

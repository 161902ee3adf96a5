"""Writes a report: one self-contained HTML page, its figures as PNG and its numbers as CSV."""

import csv
import tempfile
import textwrap
from base64 import b64encode
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from semiblind.errors import UserError
from semiblind.measurements.files.notation import protect
from semiblind.studies.report import Picture, Report, Table, is_missing, shown
from semiblind.studies.style import render_png

_TEMPLATES = Environment(
    loader=PackageLoader("semiblind.studies"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"shown": shown, "base64": lambda data: b64encode(data).decode()}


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
    blocks = [block for section in report.sections for block in section.blocks]
    images = {
        block.name: [render_png(block.draw, narrow) for narrow in (False, True)]
        for block in blocks
        if isinstance(block, Picture)
    }
    html = _TEMPLATES.get_template("report.html").render(report=report, images=images)
    page = out / f"{report.name}.html"
    try:
        for block in blocks:
            if not isinstance(block, str):
                _write_csv(block, out / f"{report.name}-{block.name}.csv")
        for name, (wide, _) in images.items():
            (out / f"{report.name}-{name}.png").write_bytes(wide)
        page.write_text(html, encoding="utf-8", errors="replace")
    except OSError as error:
        raise UserError(f"cannot write {error.filename or out}: {error.strerror}") from error
    return page


def summary_text(report: Report) -> str:
    """The facts, the notes and the first section, for a terminal."""
    head = [f"{name}: {fact}" for name, fact in report.facts.items()]
    head += [f"Note: {note}" for note in report.notes]
    body = [
        textwrap.fill(block, 100) if isinstance(block, str) else _table_text(block)
        for block in report.sections[0].blocks
        if not isinstance(block, Picture)
    ]
    return "\n\n".join(["\n".join(head), *body]) + "\n"


def _table_text(table: Table) -> str:
    lines = [[shown(cell) for cell in row] for row in (table.columns, *table.rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    sides = ["<" if text else ">" for text in table.textual]
    return "\n".join(
        "  ".join(f"{c:{side}{width}}" for c, side, width in zip(line, sides, widths, strict=True))
        for line in lines
    )


def _write_csv(block: Table | Picture, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(
            ["" if is_missing(c) else protect(c) if isinstance(c, str) else c for c in row]
            for row in (block.columns, *block.rows)
        )

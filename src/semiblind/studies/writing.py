"""Writes a report: one self-contained HTML page, its figures as PNG and its numbers as CSV."""

import tempfile
import textwrap
from base64 import b64encode
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from semiblind.errors import UserError
from semiblind.measurements.files.notation import protect
from semiblind.measurements.saving.formats import write_table
from semiblind.studies.report import Block, Exhibit, Report, shown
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
    exhibits = [b for blocks in report.sections.values() for b in blocks if isinstance(b, Exhibit)]
    images = {
        each.name: [render_png(each.draw, narrow) for narrow in (False, True)]
        for each in exhibits
        if each.draw
    }
    html = _TEMPLATES.get_template("report.html").render(report=report, images=images)
    page = out / f"{report.name}.html"
    for each in exhibits:
        write_table(each.numbers.rename(columns=protect), out / f"{report.name}-{each.name}.csv")
    try:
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
    body = map(_text, next(iter(report.sections.values())))
    return "\n\n".join(["\n".join(head), *body]) + "\n"


def _text(block: Block) -> str:
    if isinstance(block, str):
        return textwrap.fill(block, 100)
    first = block.numbers.columns[0]
    return block.numbers.map(shown).set_index(first).rename_axis(None).to_string()

"""3GPP measurement reports (TS 38.331): a gNB's debug log, an F1AP capture, or lines of hex.

Each format gives `Message`s. `Connections` follows the UEs through them and yields `UeReport`s, and
`rows` makes of those a long table, which the table readers turn into a recording.
"""

from types import ModuleType
from typing import BinaryIO

import pandas as pd

from semiblind.errors import UserError
from semiblind.measurements.rrc import capture, gnb_log, hex_lines
from semiblind.measurements.rrc.connections import Connections
from semiblind.measurements.rrc.messages import Notes
from semiblind.measurements.rrc.rows import ROWS

_FORMATS = (capture, gnb_log, hex_lines)


def format_of(head: bytes) -> ModuleType | None:
    """The module that reads a file which begins so, if one does."""
    return next((each for each in _FORMATS if each.recognises(head)), None)


def read_reports(
    reader: ModuleType, stream: BinaryIO, source: str, app: str
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each cell or beam of each report that `app` can use, and notes for the user."""
    notes = Notes()
    connections, rows = Connections(notes), ROWS[app](notes)
    for report in connections.reports(reader.read(stream, source, notes)):
        rows.add(report)
    rows.close()
    table = rows.take(connections.frequencies)
    said = notes.sentences()
    if not connections.reports_seen:
        raise UserError(" ".join([f"{source} has no measurement report. {reader.HINT}.", *said]))
    if problem := rows.problem(table):
        raise UserError(" ".join([f"{source} {problem}; see docs/testbed.md.", *said]))
    return table, [note.removesuffix(".") for note in said]

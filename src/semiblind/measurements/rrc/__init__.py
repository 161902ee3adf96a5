"""3GPP measurement reports (TS 38.331): a gNB's debug log, an F1AP capture, or lines of hex.

Each format gives `Message`s. `Connections` follows the UEs through them and yields `UeReport`s, and
`rows` makes of those a long table, which the table readers turn into a recording.
"""

from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from semiblind.errors import UserError
from semiblind.measurements.records import BeamRecording, DecouplingRecording
from semiblind.measurements.rrc import asn1, capture, gnb_log, hex_lines
from semiblind.measurements.rrc.connections import Connections
from semiblind.measurements.rrc.messages import Notes
from semiblind.measurements.rrc.signalling import messages_of

if TYPE_CHECKING:
    import pandas as pd

SUFFIXES = (".log", ".log.gz", ".pcap")
HEAD_BYTES = 1024 * 1024

_FORMATS = (capture, gnb_log, hex_lines)


def recognises(head: bytes) -> bool:
    """Whether a file that begins so is in one of the three formats."""
    return any(each.recognises(head) for each in _FORMATS)


def read_reports(stream: BinaryIO, source: str, app: str) -> tuple["pd.DataFrame", list[str]]:
    """A row for each cell or beam of each report that `app` can use, and notes for the user."""
    from semiblind.measurements.rrc.rows import ROWS

    head = stream.read(HEAD_BYTES)
    stream.seek(0)
    reader = next(each for each in _FORMATS if each.recognises(head))
    notes = Notes()
    connections, rows = Connections(notes), ROWS[app](notes)
    for report in connections.reports(reader.read(stream, source, notes)):
        rows.add(report)
    rows.close()
    table = rows.take(connections.frequencies)
    if not connections.reports_seen:
        raise UserError(" ".join([f"{source} has no measurement report. {reader.HINT}.", *notes]))
    if problem := rows.problem(table):
        raise UserError(" ".join([f"{source} {problem}; see docs/testbed.md.", *notes]))
    return table, [note.removesuffix(".") for note in notes]


def check_installed(path: Path) -> None:
    """Refuses now a capture that could not be written later."""
    if path.suffix.lower() == ".pcap":
        asn1.require(f"writing {path}")


def write_reports(recording: BeamRecording | DecouplingRecording, path: Path) -> None:
    """What a gNB would have logged or captured of these UEs, by the suffix."""
    check_installed(path)
    writer = capture if path.suffix.lower() == ".pcap" else gnb_log
    writer.write(messages_of(recording), path)

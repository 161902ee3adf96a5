"""Lines of time, UE and an RRC message in hexadecimal UPER, as an xApp or a script can write."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, BinaryIO

from semiblind.contracts.limits import MAX_ID_CHARS, MAX_SECONDS
from semiblind.measurements.rrc import asn1
from semiblind.measurements.rrc.messages import CONFIGURING, REPORT, Message, Notes

HINT = "Expected lines of a time, a UE and a UL-DCCH-Message in hexadecimal UPER"
MAX_LINE_BYTES = 64 * 1024

_FIRST_LINES = 20
_NO_LINE = "Left out {:,} line(s) that are not a time, a UE and hexadecimal bytes."
_OTHER = "Left out {:,} line(s) whose bytes are no NR measurement report or reconfiguration."
_TIME = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z|[+-]\d\d:?\d\d)?|\d+(?:[.,]\d+)??"
_UE = rf"[^\s,;]{{1,{MAX_ID_CHARS - 20}}}"
_HEX = r"(?:0x)?([0-9a-f]{2}(?:[ :]?[0-9a-f]{2})++)"
# The two separators are alike, which tells a decimal comma from one between fields.
_LINE = re.compile(rf"({_TIME}) *([,;\t ]) *({_UE}) *\2 *{_HEX}[\s,;]*", re.IGNORECASE | re.ASCII)


def _fields(line: bytes) -> tuple[str, str, bytes] | None:
    found = _LINE.fullmatch(line.decode("utf-8-sig", "replace").replace('"', "").strip())
    return found and (found[1], found[3], bytes.fromhex(found[4].replace(":", "")))


def recognises(head: bytes) -> bool:
    """By an early line whose bytes start as a report or a reconfiguration does."""
    lines = head[:MAX_LINE_BYTES].splitlines()[:_FIRST_LINES]
    return any(len(data) > 5 and data[0] < 0x10 for *_, data in filter(None, map(_fields, lines)))


def read(stream: BinaryIO, source: str, notes: Notes) -> Iterator[Message]:
    """Text before the first message is taken as a title or a header."""
    asn1.require(f"reading the RRC messages in {source}")
    started = False
    while line := stream.readline(MAX_LINE_BYTES):
        too_long = len(line) == MAX_LINE_BYTES
        while len(line) == MAX_LINE_BYTES and not line.endswith(b"\n"):
            line = stream.readline(MAX_LINE_BYTES)
        fields = None if too_long else _fields(line)
        time_s = fields and _seconds(fields[0])
        if fields is None or time_s is None:
            is_data = started or line[:1].isdigit()
            notes.add(_NO_LINE, too_long or (is_data and bool(line.strip(b' \t\r\n,;"'))))
        elif decoded := _decode(fields[2]):
            yield Message(time_s, fields[1], *decoded)
        else:
            notes.add(_OTHER)
        started = started or fields is not None


def _seconds(text: str) -> float | None:
    """A count beyond any date is in milliseconds, microseconds or nanoseconds."""
    try:
        if "-" in text:
            moment = datetime.fromisoformat(text)
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        count = float(text.replace(",", "."))
    except ValueError:
        return None
    return next((count / n for n in (1, 1e3, 1e6, 1e9) if count / n < MAX_SECONDS), None)


def _decode(data: bytes) -> tuple[str, Any] | None:
    """A line does not say its direction, or whether the PDCP bytes are still on."""
    for channel, name in (("UL-DCCH", REPORT), ("DL-DCCH", CONFIGURING[0])):
        for content in (data, asn1.without_pdcp(data)):
            decoded = asn1.decode_rrc(channel, content)
            if decoded and decoded[0] == name:
                return decoded
    return None

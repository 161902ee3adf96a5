"""Lines of time, UE and an RRC message in hexadecimal UPER, as an xApp or a script can write."""

import io
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import Any, BinaryIO

from semiblind.contracts.limits import MAX_ID_CHARS, MAX_SECONDS
from semiblind.measurements.rrc import asn1
from semiblind.measurements.rrc.messages import Message, Notes
from semiblind.measurements.rrc.standard import CONFIGURING, REPORT

HINT = (
    "Expected lines of a time (seconds, or a date such as 2026-05-04T09:00:00.120), a UE and a "
    "UL-DCCH-Message in hexadecimal UPER, in that order"
)
MAX_LINE_BYTES = 64 * 1024

_FIRST_LINES = 20
_MAX_UE_CHARS = MAX_ID_CHARS - 20
_NO_LINE = "Left out {:,} line(s) that are not a time, a UE and hexadecimal bytes."
_OTHER = "Left out {:,} line(s) whose bytes are no NR measurement report or reconfiguration."
_HEX = re.compile(r"(?:0x)?([0-9a-f]{2}(?:[ :]?[0-9a-f]{2})++)", re.IGNORECASE)
_SPACED = re.compile(r"(\S+(?: \d\d:\d\d:\S+)?) +(\S+) +(.+)")
_FEWEST_BYTES = 6


def _fields(line: str) -> list[str]:
    """Those that are not empty. A comma separates only where nothing else does."""
    line = line.replace('"', "").strip()
    if separator := next((each for each in "\t;," if each in line), None):
        return list(filter(None, map(str.strip, line.split(separator))))
    return list(found.groups()) if (found := _SPACED.fullmatch(line)) else line.split()


def _octets(field: str) -> bytes:
    found = _HEX.fullmatch(field)
    return bytes.fromhex(found[1].replace(":", "")) if found else b""


def recognises(head: bytes) -> bool:
    """By an early line of three fields, one of which starts as a report's bytes do."""
    lines = head[:MAX_LINE_BYTES].decode("utf-8-sig", "replace").splitlines()[:_FIRST_LINES]
    candidates = (_octets(f) for fields in map(_fields, lines) if len(fields) == 3 for f in fields)
    return any(len(data) >= _FEWEST_BYTES and data[0] < 0x10 for data in candidates)


def read(stream: BinaryIO, source: str, notes: Notes) -> Iterator[Message]:
    """Text before the first message is taken as a title or a header."""
    asn1.require(f"reading the RRC messages in {source}")
    text, started = io.TextIOWrapper(stream, "utf-8-sig", "replace"), False
    while line := text.readline(MAX_LINE_BYTES):
        fields = _fields(line) if len(line) < MAX_LINE_BYTES else [line]
        while len(line) == MAX_LINE_BYTES and not line.endswith("\n"):
            line = text.readline(MAX_LINE_BYTES)
        time_s = _seconds(fields[0]) if len(fields) == 3 else None
        if time_s is None or len(fields[1]) > _MAX_UE_CHARS or not (data := _octets(fields[2])):
            is_data = started or time_s is not None or any(map(_octets, fields))
            notes.add(_NO_LINE, is_data and bool(fields))
            continue
        started = True
        if decoded := _decode(data):
            yield Message(time_s, fields[1], *decoded)
        else:
            notes.add(_OTHER)


def _seconds(text: str) -> float | None:
    """A count beyond any date is in milliseconds, microseconds or nanoseconds."""
    try:
        if ":" in text:
            moment = datetime.fromisoformat(text.replace("/", "-"))
            return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
        count = float(text.replace(",", "."))
    except ValueError:
        return None
    return next((count / n for n in (1, 1e3, 1e6, 1e9) if 0 <= count / n < MAX_SECONDS), None)


def _decode(data: bytes) -> tuple[str, Any] | None:
    """A line does not say its direction, or whether the PDCP bytes are still on."""
    for channel, name in (("UL-DCCH", REPORT), ("DL-DCCH", CONFIGURING[0])):
        for content in (data, asn1.without_pdcp(data)):
            decoded = asn1.decode_rrc(channel, content)
            if decoded and decoded[0] == name:
                return decoded
    return None

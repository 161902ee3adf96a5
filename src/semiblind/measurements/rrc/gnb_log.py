"""The log of an OCUDU or srsRAN gNB with `rrc_level: debug`: a line, then the message as JSON."""

import gzip
import json
import re
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import BinaryIO

from semiblind.measurements.rrc import standard
from semiblind.measurements.rrc.messages import DAMAGED, MALFORMED, Message, Notes, Sent, as_json

HINT = "The gNB needs log.rrc_level: debug, and reports in cu_cp.mobility; see docs/testbed.md"
BLOCK_BYTES = 1024 * 1024
MAX_MESSAGE_BYTES = 2 * 1024 * 1024

_MAX_HEADING_BYTES = 512
_STAMP = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+"
_ANY_LINE = re.compile(rb"T\d\d:\d\d:\d\d\.\d+ \[[\w /-]+\] \[[DIWE]\] ")
_MARK = "Containerized "
_NAME = re.compile(r"([^:\n]+): ")
_KEYLESS = re.compile(r'\{(?=\s*+(?:[^\s"}]|"[^"]*+"\s*+\}))')
"""Released gNBs write a SetupRelease without its key, as in `"gapFR2": { { ... } }`."""
_SENDER = re.compile(
    rf"({_STAMP}) \[RRC *\] \[D\] .*?\bue=(\d{{1,20}})(?:[ ,]+c-rnti=(\w{{1,10}}))?", re.IGNORECASE
)
_NEXT_LINE = "] ["
"""Stands in each line of the log, between its layer and its level, and never in the JSON."""
_TOO_LONG = f"Left out {{:,}} RRC message(s) over the limit of {MAX_MESSAGE_BYTES // 2**20} MiB."
_JSON = json.JSONDecoder()


def recognises(head: bytes) -> bool:
    """By any line of such a log, as the first report may come hours after the start."""
    return _ANY_LINE.search(head) is not None


class Scanner:
    """Finds the messages in a log that comes in pieces, cut anywhere."""

    def __init__(self, notes: Notes) -> None:
        self._notes = notes
        self._rest = ""

    def feed(self, piece: bytes, last: bool = False) -> Iterator[Message]:
        """The messages that this piece completes."""
        text, done = self._rest + piece.decode("latin-1"), 0
        following = text.find(_MARK)
        while following >= 0:
            mark, following = following, text.find(_MARK, following + 1)
            earliest = max(done, mark - _MAX_HEADING_BYTES)
            line = max(earliest, text.rfind("\n", earliest, mark) + 1)
            end = min(len(text) if following < 0 else following, mark + MAX_MESSAGE_BYTES)
            if (next_line := text.find(_NEXT_LINE, mark, end)) >= 0:
                end = next_line
            try:
                if message := _parse(text[line:mark], text[mark + len(_MARK) : end]):
                    yield message
            except MALFORMED:
                if end == len(text) and not last:
                    self._rest = text[line:]
                    return
                self._notes.add(_TOO_LONG if end - mark == MAX_MESSAGE_BYTES else DAMAGED)
            done = mark + len(_MARK)
        self._rest = text[max(done, len(text) - _MAX_HEADING_BYTES) :]


def _parse(heading: str, text: str) -> Message | None:
    """None if the message is another layer's, or not needed. Raises if it is not whole."""
    if "[RRC" not in heading:
        return None
    named, sender = _NAME.match(text), _SENDER.search(heading)
    if named and named[1] not in standard.NEEDED:
        return None
    if named is None or sender is None:
        raise ValueError("not a whole heading")
    if prefix := heading[: sender.start()]:
        # `docker compose logs` puts the container's name before every line.
        text = text.replace("\n" + prefix, "\n")
    body = _JSON.raw_decode(_KEYLESS.sub('{"setup":', text), named.end())[0]
    if named[1] != standard.ARRIVAL:
        [whole_message] = body[0].values()
        body = whole_message["message"]["c1"][named[1]]
    time_s = datetime.fromisoformat(sender[1]).replace(tzinfo=UTC).timestamp()
    context = f"ue{sender[2]}-{sender[3]}" if sender[3] else f"ue{sender[2]}"
    return Message(time_s, context, named[1], body)


def read(stream: BinaryIO, source: str, notes: Notes) -> Iterator[Message]:
    """Every message that bears on measurements."""
    scanner = Scanner(notes)
    while piece := stream.read(BLOCK_BYTES):
        yield from scanner.feed(piece)
    yield from scanner.feed(b"", last=True)


def write(messages: Iterable[Sent], path: Path) -> None:
    """As released gNBs do, with no key for a SetupRelease. With gzip if the name ends in .gz."""
    opener = gzip.open if path.suffix.lower() == ".gz" else open
    with opener(path, "wt", encoding="ascii") as file:
        for sent in messages:
            stamp = f"{datetime.fromtimestamp(sent.time_s, UTC):%Y-%m-%dT%H:%M:%S.%f}"
            sender = f"ue={sent.context} c-rnti={0x4601 + sent.context % 0xB000:#x}"
            content = json.dumps([{f"{sent.channel}-Message": as_json(sent.value)}], indent=2)
            content = content.replace('"setup": ', "")
            file.write(f"{stamp} [RRC     ] [D] {sender}: {_MARK}{sent.name}: {content}\n")

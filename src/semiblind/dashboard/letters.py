"""Dead letters, grouped by reason, so that one sender's flood does not hide another's."""

import heapq
import json
import re
import threading
import time
from base64 import b64decode
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from operator import itemgetter
from typing import Any, Literal

from cachetools import FIFOCache

from semiblind.contracts.dead_letters import DEAD_LETTER, DeadLetter
from semiblind.dashboard.scope import MAX_TEXT_CHARS

MAX_GROUPS = 200
MAX_SEARCHES = 8
SHOWN_GROUPS = 12
EXCERPT_BYTES = 600
"""On each side of the fault."""

_ABANDONED_S = 5
"""A page asks for its search each second."""
_REMEMBERED_PLACES = 20_000
_MAX_REASON_CHARS = 1000
# Quoted text, numbers, and all but the first step of a field's path.
_PARTICULARS = re.compile(r"""'[^']*'|"[^"]*"|\d[\d,.]*|(?<=\w)\.\S+(?=: )""")
_LINE_AND_COLUMN = re.compile(r"at line (\d{1,9}) column (\d{1,9})")
_FIELD_PATH = re.compile(r"(\S+): (?!Field required)")
_JSON_ESCAPES = re.compile(r'(?:\\u[0-9a-fA-F]{4}|\\["\\/bfnrt])+')


class _Groups:
    """The count and the newest letter of each reason, among the letters that hold a text.

    A record that a worker refuses again after a restart counts once.
    """

    def __init__(self, search: str = "") -> None:
        self.read = self.repeats = 0
        self._search = search.casefold()
        self._lock = threading.Lock()
        self._newest = FIFOCache[tuple[str, str], dict[str, Any]](MAX_GROUPS)
        self._places = FIFOCache[int, None](_REMEMBERED_PLACES)

    def add(self, letter: DeadLetter, at: float) -> None:
        """ValueError if its bytes are not base64."""
        if self._search and not _holds(letter, self._search):
            return
        topic, reason = letter["topic"][:MAX_TEXT_CHARS], letter["reason"][:_MAX_REASON_CHARS]
        place = hash((topic, letter["partition"], letter["offset"], letter["value_base64"]))
        key = letter.get("key")
        row: dict[str, Any] = {
            "time": at,
            "topic": topic,
            "partition": letter["partition"],
            "offset": letter["offset"],
            "key": key and key[:MAX_TEXT_CHARS],
            "reason": reason,
            "excerpt": _excerpt(letter["value_base64"], reason),
            "count": 0,
        }
        kind = topic, _PARTICULARS.sub("", reason)
        with self._lock:
            if place in self._places:
                self.repeats += 1
                return
            self.read += 1
            self._places[place] = None
            before = self._newest.pop(kind, row)
            newest = row if at >= before["time"] else before
            self._newest[kind] = newest | {"count": before["count"] + 1}

    def view(self) -> dict[str, object]:
        """Newest first."""
        with self._lock:
            rows = list(self._newest.values())[::-1]
        latest = heapq.nlargest(SHOWN_GROUPS, rows, key=itemgetter("time"))
        return {"found": len(rows), "latest": latest}


class _Search(_Groups):
    """It reads the topic, since a flood would push any letter out of a bounded memory."""

    def __init__(self, search: str) -> None:
        super().__init__(search)
        self.wanted_until = time.monotonic() + _ABANDONED_S
        self.outcome: Literal["whole", "broken"] | None = None

    def scan(self, read_topic: Callable[[], Iterable[bytes | None]]) -> None:
        """It breaks off if Kafka fails, or no page asks for it any more."""
        try:
            for value in read_topic():
                if time.monotonic() > self.wanted_until:
                    return
                with suppress(ValueError):
                    letter = DEAD_LETTER.validate_json(value or b"")
                    self.add(letter, letter["time"])
            self.outcome = "whole"
        finally:
            self.outcome = self.outcome or "broken"


class Letters:
    """All the letters that have been read, and visitors' searches."""

    def __init__(self) -> None:
        self.written = 0
        """As the topic's offsets say, whether or not they were read."""
        self.read_topic: Callable[[], Iterable[bytes | None]] = list
        """Gives every record that is on the topic."""
        self._all = _Groups()
        self._searches = FIFOCache[str, _Search](MAX_SEARCHES)
        self._scanners = ThreadPoolExecutor(2, "search")

    def add(self, letter: DeadLetter, at: float) -> None:
        """ValueError if its bytes are not base64."""
        self._all.add(letter, at)
        for text, search in list(self._searches.items()):
            if time.monotonic() > search.wanted_until:
                del self._searches[text]
            else:
                search.add(letter, at)

    def view(self, text: str) -> dict[str, object]:
        """Each reason's newest letter that holds the text. A new text starts a search."""
        groups, searching = self._search(text) if text else (self._all, False)
        return groups.view() | {
            "total": max(self.written - self._all.repeats, self._all.read),
            "read": self._all.read,
            "searching": searching,
        }

    def _search(self, text: str) -> tuple[_Groups, bool]:
        """What has been found, and whether more may come. A scan that broke off starts again."""
        search = self._searches.pop(text, None)
        if search is None or search.outcome == "broken":
            search = _Search(text)
            self._scanners.submit(search.scan, self.read_topic)
        search.wanted_until = time.monotonic() + _ABANDONED_S
        self._searches[text] = search
        return search, search.outcome != "whole"


def _holds(letter: DeadLetter, search: str) -> bool:
    """As it was sent, or as it reads: many senders write all but ASCII as JSON escapes."""
    sent = f"{letter['topic']} {letter.get('key') or ''} {letter['reason']} {letter['value'] or ''}"
    read = _JSON_ESCAPES.sub(lambda escapes: json.loads(f'"{escapes[0]}"'), sent)
    return search in sent.casefold() or search in read.casefold()


def _excerpt(value_base64: str | None, reason: str) -> tuple[str, str, str] | None:
    """The text before the fault, at it and after it. With no known place, all stands after."""
    if value_base64 is None:
        return None
    value = b64decode(value_base64)
    start, end = _fault(value, reason)
    # The place is counted in bytes, and may lie inside a character.
    while 0 < start < len(value) and _continues(value[start]):
        start -= 1
    while start < end < len(value) and _continues(value[end]):
        end += 1
    first = max(start - EXCERPT_BYTES, 0)
    last = max(end + EXCERPT_BYTES, first + 2 * EXCERPT_BYTES)
    return (
        "…" * (first > 0) + value[first:start].decode(errors="replace"),
        value[start:end].decode(errors="replace"),
        value[end:last].decode(errors="replace") + "…" * (last < len(value)),
    )


def _continues(byte: int) -> bool:
    return byte & 0xC0 == 0x80


def _fault(value: bytes, reason: str) -> tuple[int, int]:
    """The bytes that the reason points at: a line and column, or the name of a field."""
    if named := _LINE_AND_COLUMN.search(reason):
        line, column = int(named[1]), int(named[2])
        earlier = value.split(b"\n", line)[: line - 1]
        at = max(sum(map(len, earlier)) + len(earlier) + column - 1, 0)
        return (at, at + 1) if at < len(value) else (0, 0)
    start = end = 0
    if named := _FIELD_PATH.match(reason):
        for step in named[1].split("."):
            name = re.compile(rb'"%b"(?=\s*:)' % re.escape(step.encode()))
            if found := name.search(value, end):
                start, end = found.span()
    return start, end

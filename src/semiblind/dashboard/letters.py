"""Dead letters, grouped by reason, so that one sender's flood does not hide another's."""

import heapq
import re
from base64 import b64decode
from collections import OrderedDict
from dataclasses import dataclass, field
from operator import itemgetter
from typing import Any

from semiblind.contracts.dead_letters import DeadLetter
from semiblind.dashboard.scope import MAX_TEXT_CHARS

MAX_GROUPS = 200
MAX_KEYS = 50
"""Of a group. It keeps the latest letter of each."""
SHOWN_GROUPS = 12
EXCERPT_BYTES = 600
"""On each side of the fault."""

_REMEMBERED_PLACES = 20_000
_MAX_REASON_CHARS = 1000
# Quoted text, numbers, and all but the first step of a field's path.
_PARTICULARS = re.compile(r"""'[^']*'|"[^"]*"|\d[\d,.]*|(?<=\w)\.\S+(?=: )""")
_LINE_AND_COLUMN = re.compile(r"at line (\d{1,9}) column (\d{1,9})")
_FIELD_PATH = re.compile(r"(\S+): (?!Field required)")


@dataclass
class _Group:
    count: int = 0
    by_key: OrderedDict[str | None, dict[str, Any]] = field(default_factory=OrderedDict)


class Letters:
    """A record that a worker refuses again after a restart counts once."""

    def __init__(self) -> None:
        self.written = 0
        """As the topic's offsets say, whether or not they were read."""
        self._read = self._repeats = 0
        self._groups: OrderedDict[tuple[str, str], _Group] = OrderedDict()
        self._places: OrderedDict[int, None] = OrderedDict()

    def add(self, letter: DeadLetter, at: float) -> None:
        """ValueError if its bytes are not base64."""
        topic, reason = letter["topic"][:MAX_TEXT_CHARS], letter["reason"][:_MAX_REASON_CHARS]
        place = hash((topic, letter["partition"], letter["offset"], letter["value_base64"]))
        if place in self._places:
            self._repeats += 1
            return
        key = letter.get("key")
        example: dict[str, Any] = {
            "time": at,
            "topic": topic,
            "partition": letter["partition"],
            "offset": letter["offset"],
            "key": key and key[:MAX_TEXT_CHARS],
            "reason": reason,
            "excerpt": _excerpt(letter["value_base64"], reason),
        }
        self._read += 1
        _remember(self._places, place, None, _REMEMBERED_PLACES)
        kind = topic, _PARTICULARS.sub("", reason)
        group = self._groups.get(kind) or _Group()
        group.count += 1
        _remember(self._groups, kind, group, MAX_GROUPS)
        if at >= group.by_key.get(example["key"], example)["time"]:
            _remember(group.by_key, example["key"], example, MAX_KEYS)

    def view(self, search: str) -> dict[str, object]:
        """Each group's newest letter that holds the text, newest first."""
        search, found = search.casefold(), []
        for group in self._groups.values():
            examples = [each for each in group.by_key.values() if _holds(each, search)]
            if examples:
                newest = max(reversed(examples), key=itemgetter("time"))
                found.append(newest | {"count": group.count, "keys": len(group.by_key)})
        return {
            "total": max(self.written - self._repeats, self._read),
            "read": self._read,
            "groups": len(self._groups),
            "found": len(found),
            "latest": heapq.nlargest(SHOWN_GROUPS, reversed(found), key=itemgetter("time")),
        }


def _remember(latest: OrderedDict[Any, Any], key: object, value: object, most: int) -> None:
    latest[key] = value
    latest.move_to_end(key)
    if len(latest) > most:
        latest.popitem(last=False)


def _holds(example: dict[str, Any], search: str) -> bool:
    if not search:
        return True
    value = "".join(example["excerpt"] or ())
    return search in f"{example['topic']} {example['key']} {example['reason']} {value}".casefold()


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

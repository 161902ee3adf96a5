"""Plays a log through Kafka. A UE's next row waits for the answer to its last, and obeys it."""

import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from semiblind.errors import UserError
from semiblind.producers.link import Link
from semiblind.producers.player import Player


@dataclass
class Replayed:
    """What a replay got back."""

    rows: int
    answers: int = 0
    model_version: int = 0
    """The highest that answered."""
    refused: dict[int, str] = field(default_factory=dict)
    """The dead letters' reasons, by row from 1."""


def replay(
    player: Player[Any, Any],
    ues: Sequence[str],
    link: Link,
    rows_per_s: float,
    timeout_s: float,
    on_row: Callable[[], None] = lambda: None,
) -> Replayed:
    """`ues` names each row's UE. A row's id must end in a colon and its number."""
    result = Replayed(len(player))
    waiting: dict[str, int] = {}
    row, next_send, heard_at = 0, time.monotonic(), time.monotonic()

    def settle(number: int) -> bool:
        """False for a repeat."""
        if number >= row or waiting.get(ues[number]) != number:
            return False
        del waiting[ues[number]]
        on_row()
        return True

    while row < len(player) or waiting:
        now = time.monotonic()
        ready = row < len(player) and ues[row] not in waiting
        if ready and now >= next_send:
            heard_at = heard_at if waiting else now
            link.ask([player.question(row, time.time())])
            waiting[ues[row]], row = row, row + 1
            next_send = max(next_send + 1 / rows_per_s, now - 0.1)
            continue
        answers, dead_letters = link.poll(next_send - now if ready else 0.2)
        for answer in answers:
            if settle(number := int(answer["id"].rpartition(":")[2])):
                result.answers += 1
                result.model_version = max(result.model_version, answer["model_version"])
                if feedback := player.obey(number, answer):
                    link.feed_back([feedback])
        for letter in dead_letters:
            if found := re.search(r'"id":"[^"]*:(\d+)"', letter["value"] or ""):
                settle(int(found[1]))
                result.refused.setdefault(int(found[1]) + 1, letter["reason"])
        if answers or dead_letters:
            heard_at = time.monotonic()
        elif waiting and time.monotonic() - heard_at > timeout_s:
            raise UserError(
                f"row {min(waiting.values()) + 1} got no answer in {timeout_s:g} s; "
                f"is `semiblind run {link.app}` running, with the same --topic-prefix?"
            )
    return result

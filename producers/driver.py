"""The closed loop through Kafka, for emulated and recorded UEs alike."""

import time
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, Protocol

from semiblind.producers.fleet import Announcement, Fleet

_ANNOUNCE_EVERY_S = 30
_LONGEST_WAIT_S = 0.2


class Replies(NamedTuple):
    """What became of questions that were sent."""

    answers: list[Any]
    refused: dict[str, str]
    """The reason, by the id of the question or of its feedback."""
    unanswered: list[str]
    """The ids of those that were given up."""


class Connection(Protocol):
    """The running app, as `semiblind.Client` offers it."""

    def send(self, questions: Sequence[Any]) -> None: ...

    def receive(self, timeout_s: float) -> Replies: ...

    def send_feedback(self, feedback: Sequence[Any]) -> None: ...

    def announce(self, announcements: Sequence[Announcement]) -> None: ...


class Driver:
    """Steps a fleet on time. A late answer is obeyed when it comes."""

    def __init__(self, fleet: Fleet[Any, Any], client: Connection, speed: float) -> None:
        """`speed` is the fleet's seconds per second; infinity is as fast as possible."""
        self.sent = self.answers = self.feedback = 0
        self.asking = True
        """Once false, only the answers that are still to come are obeyed."""
        self._fleet, self._client, self._speed = fleet, client, speed

    def run(self) -> Iterator[Replies]:
        """Replies, perhaps none, at least five times a second and before the UEs obey them."""
        fleet, client = self._fleet, self._client
        next_step = next_layout = time.monotonic()
        while True:
            now = time.monotonic()
            if self.asking and now >= next_layout:
                client.announce(fleet.layout())
                next_layout = now + _ANNOUNCE_EVERY_S
            if self.asking and now >= next_step:
                questions = fleet.step(time.time())
                client.send(questions)
                client.announce(fleet.take_changes())
                self.sent += len(questions)
                # After a hold-up the world carries on, and does not race to catch up.
                next_step = max(next_step + fleet.step_s / self._speed, now - 0.1)
            # A step that took no time found every UE waiting for an answer.
            wait_s = (
                next_step - time.monotonic() if self.asking and fleet.step_s else _LONGEST_WAIT_S
            )
            replies = client.receive(min(max(wait_s, 0), _LONGEST_WAIT_S))
            yield replies
            feedback = fleet.obey(replies.answers)
            client.send_feedback(feedback)
            self.answers += len(replies.answers)
            self.feedback += len(feedback)

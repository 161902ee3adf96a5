"""Runs an emulated fleet against the running app, in real time or faster."""

import logging
import math
import time
from dataclasses import dataclass
from threading import Event
from typing import Any

from semiblind.producers.fleet import Fleet
from semiblind.producers.link import Link

log = logging.getLogger(__name__)

_ANNOUNCE_EVERY_S = 30
_WARN_EVERY_S = 10
_LAST_ANSWERS_S = 5


@dataclass
class Tally:
    """Messages of one run."""

    sent: int = 0
    answers: int = 0
    feedback: int = 0
    dead_letters: int = 0


class Driver:
    """UEs do not wait for answers: a late one is obeyed when it comes."""

    def __init__(self, fleet: Fleet[Any, Any], link: Link) -> None:
        self.tally = Tally()
        self._fleet, self._link = fleet, link
        self._quiet_since = time.monotonic()
        self._refusal_logged_at = -math.inf

    def run(self, speed: float, duration_s: float, stop: Event) -> None:
        """`speed` is simulated seconds per second; infinity is as fast as possible."""
        started = next_step = next_layout = time.monotonic()
        while not stop.is_set() and (now := time.monotonic()) < started + duration_s:
            if now >= next_layout:
                self._link.announce(self._fleet.layout())
                next_layout = now + _ANNOUNCE_EVERY_S
            if now >= next_step:
                questions = self._fleet.step(time.time())
                self._link.ask(questions)
                self._link.announce(self._fleet.take_changes())
                self.tally.sent += len(questions)
                # After a hold-up the world carries on, and does not race to catch up.
                next_step = max(next_step + self._fleet.step_s / speed, now - 0.1)
            self._listen(min(max(next_step - time.monotonic(), 0), 0.2))
        deadline = time.monotonic() + _LAST_ANSWERS_S
        while self._unanswered() > 0 and not stop.is_set() and time.monotonic() < deadline:
            self._listen(0.1)

    def _listen(self, timeout_s: float) -> None:
        answers, dead_letters = self._link.poll(timeout_s)
        feedback = self._fleet.obey(answers)
        self._link.feed_back(feedback)
        self.tally.answers += len(answers)
        self.tally.feedback += len(feedback)
        self.tally.dead_letters += len(dead_letters)

        now = time.monotonic()
        if dead_letters and now - self._refusal_logged_at > _WARN_EVERY_S:
            log.warning("the app refused a message: %r", dead_letters[0]["reason"])
            self._refusal_logged_at = now
        if answers or self._unanswered() <= 0:
            self._quiet_since = now
        elif now - self._quiet_since > _WARN_EVERY_S:
            log.warning("no answers are coming; is `semiblind run %s` running?", self._link.app)
            self._quiet_since = now

    def _unanswered(self) -> int:
        return self.tally.sent - self.tally.answers - self.tally.dead_letters

"""The UEs' side of an app's topics: questions and feedback out, answers in."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple, Self

from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from semiblind.kafka.reader import Reader
from semiblind.kafka.settings import KafkaSettings
from semiblind.kafka.topics import DEAD_LETTERS, METRICS, TOPICS, prepare_topics
from semiblind.kafka.writer import Writer
from semiblind.messages.beams import CANDIDATES, Feedback
from semiblind.messages.dead_letters import DEAD_LETTER, DeadLetter
from semiblind.messages.decoupling import DECISION
from semiblind.messages.fields import AppName
from semiblind.messages.metrics import Event
from semiblind.producers.fleet import Announcement

_SCOPE_FIELD = {"decoupling": "cluster", "beams": "site"}
_ANSWER: dict[AppName, TypeAdapter[Any]] = {"decoupling": DECISION, "beams": CANDIDATES}


class Replies(NamedTuple):
    """What came back for this run."""

    answers: list[Any]
    dead_letters: list[DeadLetter]


class Link:
    """A context manager. The run's ids all start with `run_id` and a colon."""

    def __init__(self, kafka: KafkaSettings, app: AppName, run_id: str, patience_s: float) -> None:
        self.app = app
        self._kafka, self._topics, self._stem = kafka, TOPICS[app], f"{run_id}:"
        cluster = prepare_topics(kafka, app, patience_s)
        self._writer = Writer(kafka, cluster.linger_ms)
        self._resources = ExitStack()
        self._reader = self._resources.enter_context(Reader(kafka, cluster.fetch_wait_ms))
        self._reader.follow([kafka.topic(self._topics.answers), kafka.topic(DEAD_LETTERS)])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with self._resources:
            if failure is None:
                self._writer.confirm(timeout_s=5)

    def ask(self, questions: Sequence[Any]) -> None:
        """Send reports or requests."""
        scope = _SCOPE_FIELD[self.app]
        topic = self._kafka.topic(self._topics.questions)
        self._writer.send_all(topic, [(each[scope], to_json(each)) for each in questions])
        self._writer.check()

    def feed_back(self, feedback: Sequence[Feedback]) -> None:
        """Send what the UEs measured, if the app takes feedback."""
        if self._topics.feedback:
            records = [(each["request"]["site"], to_json(each)) for each in feedback]
            self._writer.send_all(self._kafka.topic(self._topics.feedback), records)

    def announce(self, announcements: Sequence[Announcement]) -> None:
        """Publish events on the metrics topic."""
        for scope, name, detail in announcements:
            event = Event(
                kind="event", time=time.time(), app=self.app, scope=scope, event=name, detail=detail
            )
            self._writer.send(self._kafka.topic(METRICS), f"{self.app}/{scope}", to_json(event))

    def poll(self, timeout_s: float) -> Replies:
        """Whatever else is on the topics is passed over."""
        replies, stem = Replies([], []), self._stem.encode()
        answers, read = self._kafka.topic(self._topics.answers), _ANSWER[self.app].validator
        for message in self._reader.poll(timeout_s):
            value = message.value()
            if value is None or stem not in value:
                continue
            if message.topic() == answers:
                try:
                    replies.answers.append(read.validate_json(value))
                except ValidationError:
                    continue
            else:
                with suppress(ValidationError):
                    replies.dead_letters.append(DEAD_LETTER.validate_json(value))
        return replies

"""The UEs' side of an app's topics: questions and feedback out, answers in."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple, Self

from pydantic import ValidationError
from pydantic_core import to_json

from semiblind.contracts.beams import Feedback
from semiblind.contracts.dead_letters import DEAD_LETTER, DeadLetter
from semiblind.contracts.metrics import event_record
from semiblind.contracts.topics import DEAD_LETTERS, METRICS, Contract
from semiblind.kafka.reader import Reader
from semiblind.kafka.settings import KafkaSettings
from semiblind.kafka.topics import prepare_topics
from semiblind.kafka.writer import Writer
from semiblind.producers.fleet import Announcement


class Replies(NamedTuple):
    """What came back for this run."""

    answers: list[Any]
    dead_letters: list[DeadLetter]


class Link:
    """A context manager. The run's ids all start with `run_id` and a colon."""

    def __init__(self, kafka: KafkaSettings, app: Contract, run_id: str, patience_s: float) -> None:
        self.app = app.name
        self._kafka, self._topics, self._stem = kafka, app, f"{run_id}:"
        brokers = prepare_topics(kafka, app, patience_s)
        self._writer = Writer(kafka, brokers.linger_ms)
        self._resources = ExitStack()
        self._reader = self._resources.enter_context(Reader(kafka, brokers.fetch_wait_ms))
        self._reader.follow([kafka.topic(self._topics.answers.topic), kafka.topic(DEAD_LETTERS)])

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        with self._resources:
            if failure is None:
                self._writer.confirm(timeout_s=5)

    def ask(self, questions: Sequence[Any]) -> None:
        """Send reports or requests."""
        scope = self._topics.scope
        topic = self._kafka.topic(self._topics.questions.topic)
        self._writer.send_all(topic, [(each[scope], to_json(each)) for each in questions])
        self._writer.check()

    def feed_back(self, feedback: Sequence[Feedback]) -> None:
        """Send what the UEs measured, if the app takes feedback."""
        if self._topics.feedback:
            records = [(each["request"]["site"], to_json(each)) for each in feedback]
            self._writer.send_all(self._kafka.topic(self._topics.feedback.topic), records)

    def announce(self, announcements: Sequence[Announcement]) -> None:
        """Publish events on the metrics topic."""
        for scope, name, detail in announcements:
            self._writer.send(
                self._kafka.topic(METRICS),
                *event_record(self.app, scope, name, detail, time.time()),
            )

    def poll(self, timeout_s: float) -> Replies:
        """Whatever else is on the topics is passed over."""
        replies, stem = Replies([], []), self._stem.encode()
        answers, read = (
            self._kafka.topic(self._topics.answers.topic),
            self._topics.answers.schema.validator,
        )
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

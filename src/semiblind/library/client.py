"""The UEs' side of an app's topics: questions and feedback out, answers in."""

import asyncio
import logging
import queue
import threading
import time
import uuid
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from typing import Any, Literal, NamedTuple, Self, overload

from confluent_kafka import Message
from pydantic import ValidationError
from pydantic_core import from_json, to_json

from semiblind.apps import METRIC
from semiblind.config.kafka import kafka_settings
from semiblind.contracts.beams import Candidates
from semiblind.contracts.dead_letters import DEAD_LETTER
from semiblind.contracts.decoupling import Decision
from semiblind.contracts.metrics import event_record, metric_key
from semiblind.contracts.topics import DEAD_LETTERS, METRICS, Channel
from semiblind.errors import UserError
from semiblind.kafka.connection import PATIENCE_S
from semiblind.kafka.reader import Reader
from semiblind.kafka.settings import KafkaSettings
from semiblind.kafka.topics import prepare_client_topics
from semiblind.kafka.writer import Writer
from semiblind.library.station import A, Station
from semiblind.producers.driver import Replies
from semiblind.producers.fleet import Announcement

log = logging.getLogger(__name__)

MAX_IN_FLIGHT = 500_000
"""Past this many unanswered questions, the oldest is given up."""

_SNAPSHOT_AGE_S = 60
"""A worker sends one at least every 30 s, for a scope that has learned anything."""
_FIRST_SNAPSHOT_S = 3


class _Pending(NamedTuple):
    deadline: float
    future: "Future[Any] | None" = None
    """None if the reply goes to `receive`."""
    question: Any = None
    on_wall_clock: bool = False


class Client(Station[A]):
    """Asks a running app, from plain or asyncio code and from any thread. A context manager.

    `settings` are the Kafka settings, such as `bootstrap_servers`. Those left out come from the
    variables and the config file, as for every command. An answer that takes longer than
    `timeout_s` is given up, and a broker is waited for up to `patience_s`.
    """

    @overload
    def __init__(self: "Client[Decision]", app: Literal["decoupling"], **settings: Any) -> None: ...

    @overload
    def __init__(self: "Client[Candidates]", app: Literal["beams"], **settings: Any) -> None: ...

    @overload
    def __init__(self: "Client[Any]", app: str, **settings: Any) -> None: ...

    def __init__(
        self,
        app: str,
        *,
        timeout_s: float = 30.0,
        patience_s: float = PATIENCE_S,
        kafka: KafkaSettings | None = None,
        **settings: Any,
    ) -> None:
        super().__init__(app, uuid.uuid4().hex[:12])
        if not timeout_s > 0:
            raise UserError(f"timeout_s is {timeout_s}; expected a number above 0")
        self._kafka = kafka = kafka or kafka_settings(settings)
        self._timeout_s = timeout_s
        self._marker = f"{self.run_id}:".encode()
        """Other stations' replies lack it, and need not be parsed."""
        self._pending: OrderedDict[str, _Pending] = OrderedDict()
        # SimpleQueue.get can overrun a very short timeout, and then waits for the next reply.
        self._inbox: queue.Queue[Replies] = queue.Queue()
        self._sends_batches = False
        self._failure: Exception | None = None

        brokers = prepare_client_topics(kafka, self._contract, patience_s)
        self._may_announce = METRICS not in brokers.out_of_reach
        self._writer = Writer(kafka, brokers.linger_ms)
        with ExitStack() as stack:
            reader = stack.enter_context(Reader(kafka, brokers.fetch_wait_ms))
            topics = {self._contract.answers.topic, DEAD_LETTERS} - set(brokers.out_of_reach)
            reader.follow(list(map(kafka.topic, topics)))
            self._resources = stack.pop_all()
        self._listener = threading.Thread(target=self._listen, args=[reader], daemon=True)
        self._listener.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self.close(confirm=failure is None)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, failure: type[BaseException] | None, *_: object) -> None:
        await asyncio.to_thread(self.close, confirm=failure is None)

    @property
    def in_flight(self) -> int:
        """Questions that wait for their answers."""
        return len(self._pending)

    def ask(self, **fields: Any) -> A:
        """Wait for the answer to a report or request. `id` and `time` may be left out.

        UserError if the message is unusable or the app refuses it, and TimeoutError if no answer
        comes.
        """
        return self.submit(**fields).result()

    async def ask_async(self, **fields: Any) -> A:
        """`ask`, for asyncio."""
        return await asyncio.wrap_future(self.submit(**fields))

    def ask_all(self, questions: Iterable[Mapping[str, Any]]) -> list[A]:
        """The answers to many, in order. All are in flight at once."""
        return [future.result() for future in [self.submit(**fields) for fields in questions]]

    def submit(self, **fields: Any) -> "Future[A]":
        """`ask`, without waiting."""
        future: Future[A] = Future()
        # A running future cannot be cancelled, so the listener may always settle it.
        future.set_running_or_notify_cancel()
        with self._lock:
            question = self._question(fields)
            self._expect(
                question["id"], _Pending(self._deadline(), future, question, "time" not in fields)
            )
        self._write(self._contract.questions, [question])
        return future

    def figures(self, scope: str) -> dict[str, Any]:
        """The latest snapshot of a cluster or site. UserError if the last minute had none."""
        topic, key = self._kafka.topic(METRICS), metric_key(self._app.name, scope)
        deadline = time.monotonic() + _FIRST_SNAPSHOT_S
        with Reader(self._kafka) as reader:
            while True:
                for value in reversed(reader.read_key(topic, key, time.time() - _SNAPSHOT_AGE_S)):
                    with suppress(ValidationError):
                        if (metric := METRIC.validate_json(value))["kind"] == "snapshot":
                            return dict(metric)
                if time.monotonic() > deadline:
                    raise UserError(
                        f"there is no {self._contract.scope} {scope!r}: no worker has reported on "
                        f"it in {_SNAPSHOT_AGE_S} s. `semiblind model list` shows those that exist"
                    )
                time.sleep(0.25)

    def send(self, questions: Sequence[Any]) -> None:
        """Send whole messages as they are, for `receive`: the cheapest way for a large fleet."""
        self._sends_batches, pending = True, _Pending(self._deadline())
        with self._lock:
            for question in questions:
                self._expect(question["id"], pending)
        self._write(self._contract.questions, questions)

    def receive(self, timeout_s: float) -> Replies:
        """What has become of messages from `send`, waiting up to `timeout_s` for the first."""
        self._check()
        replies = Replies([], {}, [])
        with suppress(queue.Empty):
            while True:
                more = self._inbox.get(timeout=timeout_s)
                replies.answers.extend(more.answers)
                replies.refused.update(more.refused)
                replies.unanswered.extend(more.unanswered)
                timeout_s = 0
        return replies

    def send_feedback(self, feedback: Sequence[Any]) -> None:
        """Beams: send whole feedback messages, as they are."""
        if channel := self._contract.feedback:
            self._write(channel, feedback)

    def announce(self, announcements: Sequence[Announcement]) -> None:
        """Publish events such as `layout` on the metrics topic, for the dashboard."""
        records = [event_record(self._contract.name, *each, time.time()) for each in announcements]
        self._writer.send_all(self._kafka.topic(METRICS), records if self._may_announce else [])

    def close(self, confirm: bool = True) -> None:
        """Wait until Kafka has all that was sent. Questions still in flight get a UserError."""
        self._failure = self._failure or UserError("the client is closed")
        self._listener.join()
        with self._resources:
            if confirm:
                self._writer.confirm(timeout_s=5)

    def _deadline(self) -> float:
        return time.monotonic() + self._timeout_s

    def _check(self) -> None:
        if self._failure is not None:
            raise self._failure

    def _expect(self, question_id: str, pending: _Pending) -> None:
        self._check()
        if question_id in self._pending:
            raise UserError(f"id {question_id!r} is in flight already; ids must be unique")
        if not question_id.startswith(f"{self.run_id}:"):
            self._marker = b""
        self._pending[question_id] = pending

    def _write(self, channel: Channel, messages: Sequence[Any]) -> None:
        self._check()
        records = [(channel.key_of(each), to_json(each)) for each in messages]
        self._writer.send_all(self._kafka.topic(channel.topic), records)

    def _listen(self, reader: Reader) -> None:
        try:
            while self._failure is None:
                self._settle(self._read(reader.poll(0.1)))
                self._writer.check()
        except Exception as error:
            self._failure = error
        with self._lock:
            abandoned, self._pending = self._pending, OrderedDict()
        for _, future, *_ in abandoned.values():
            if future is not None:
                future.set_exception(self._failure)

    def _read(self, messages: Sequence[Message]) -> Replies:
        """Whatever else is on the topics is passed over."""
        replies, channel = Replies([], {}, []), self._contract.answers
        answers, validate = self._kafka.topic(channel.topic), channel.schema.validator.validate_json
        inputs = list(map(self._kafka.topic, self._contract.inputs))
        for message in messages:
            value = message.value()
            if value is None or self._marker not in value:
                continue
            try:
                if message.topic() == answers:
                    replies.answers.append(validate(value))
                elif (letter := DEAD_LETTER.validate_json(value))["topic"] in inputs:
                    refused = from_json(letter["value"] or "", allow_partial=True)
                    replies.refused[str(refused.get("request", refused)["id"])] = letter["reason"]
            except (AttributeError, KeyError, TypeError, ValueError):
                continue
        return replies

    def _settle(self, heard: Replies) -> None:
        """An id that is not pending belongs to a repeat, or to an answer that came too late."""
        batch, results = Replies([], {}, []), list[tuple[Future[Any], Any]]()
        with self._lock:
            for answer in heard.answers:
                pending = self._pending.pop(answer["id"], None)
                if pending and pending.future:
                    self._books.note(pending.question, answer, pending.on_wall_clock)
                    results.append((pending.future, answer))
                elif pending:
                    batch.answers.append(answer)
            for refused_id, reason in heard.refused.items():
                pending = self._pending.pop(refused_id, None)
                if pending and pending.future:
                    results.append((pending.future, UserError(f"the app refused it: {reason}")))
                elif pending or refused_id.startswith(self.run_id):
                    batch.refused[refused_id] = reason
            for overdue_id, future in self._take_overdue():
                if future:
                    results.append((future, TimeoutError(self.no_answer(repr(overdue_id)))))
                else:
                    batch.unanswered.append(overdue_id)
        # Outside the lock, since a future's callback may ask again.
        for future, result in results:
            (future.set_exception if isinstance(result, Exception) else future.set_result)(result)
        if self._sends_batches and any(batch):
            self._inbox.put(batch)
        elif batch.refused:
            log.warning("the app refused feedback: %r", batch.refused)

    def _take_overdue(self) -> list[tuple[str, "Future[Any] | None"]]:
        overdue, now = [], time.monotonic()
        while self._pending and (
            next(iter(self._pending.values())).deadline < now or len(self._pending) > MAX_IN_FLIGHT
        ):
            question_id, pending = self._pending.popitem(last=False)
            overdue.append((question_id, pending.future))
        return overdue

    def no_answer(self, question: str) -> str:
        """What to tell the user of a question that was given up."""
        return (
            f"{question} got no answer in {self._timeout_s:g} s; is `semiblind run "
            f"{self._app.name}` running, with the topic prefix {self._kafka.topic_prefix!r}?"
        )

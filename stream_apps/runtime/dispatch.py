"""Gives every record of a fetch to its learner, to its home partition or to the dead letters."""

import time
from collections.abc import Mapping, Sequence
from itertools import groupby
from operator import itemgetter
from typing import Any

from confluent_kafka import Message
from orjson import dumps
from pydantic import ValidationError

from semiblind.contracts.commands import COMMAND
from semiblind.contracts.faults import explain
from semiblind.kafka.topics import home_partition
from semiblind.stream_apps.runtime.app import StreamApp
from semiblind.stream_apps.runtime.broker import Broker, Lot
from semiblind.stream_apps.runtime.commands import obey
from semiblind.stream_apps.runtime.monitor import Monitor
from semiblind.stream_apps.runtime.outbox import Outbox
from semiblind.stream_apps.runtime.room import Room
from semiblind.stream_apps.runtime.scopes import Partition, Scope
from semiblind.stream_apps.runtime.settings import WorkerSettings
from semiblind.stream_apps.runtime.sorting import Batch, by_scope

_ue_of = itemgetter("ue")


class Dispatcher:
    """Queues output and moves the cursors. It confirms and commits nothing."""

    def __init__(
        self,
        app: StreamApp,
        settings: WorkerSettings,
        broker: Broker,
        outbox: Outbox,
        monitor: Monitor,
    ) -> None:
        self._app, self._outbox, self._monitor = app, outbox, monitor
        self._partition_count, self._max_age_s = broker.partitions, settings.max_age_s
        self._room = Room(monitor.partitions, settings.max_scopes)
        self._questions = broker.kafka.topic(app.contract.questions.topic)
        self._commands = broker.kafka.topic(app.contract.commands)

    def dispatch(self, lot: Lot, partition: Partition) -> None:
        """Handle a lot whole."""
        (cursor, records), contract = lot, self._app.contract
        if cursor.topic == self._commands:
            for record in records:
                self._obey(record, partition)
        elif cursor.topic == self._questions:
            for batch in by_scope(records, contract.questions, self._bury):
                if scope := self._scope(cursor.topic, batch, partition):
                    self._answer(scope, batch)
                    partition.touch(scope)
        elif contract.feedback and (learn := self._app.learn):
            for batch in by_scope(records, contract.feedback, self._bury):
                if scope := self._scope(cursor.topic, batch, partition):
                    self._refuse(batch.records, learn(scope.learner, batch.messages))
                    partition.touch(scope)
        stamp_ms = records[-1].timestamp()[1]
        waited_s = time.time() - stamp_ms / 1000 if stamp_ms > 0 else 0
        cursor.advance((records[-1].offset() or 0) + 1, waited_s)
        self._monitor.inputs[cursor.topic] += len(records)

    def _scope(self, topic: str, batch: Batch, partition: Partition) -> Scope | None:
        """The scope that takes the batch. With None, it has been dealt with."""
        scope = partition.scopes.get(batch.scope) or self._new_scope(topic, batch, partition)
        if scope is not None:
            scope.pace.note_input(batch.size_bytes, time.monotonic())
        return scope

    def _new_scope(self, topic: str, batch: Batch, partition: Partition) -> Scope | None:
        name = batch.scope
        home = home_partition(name, self._partition_count)
        if home != partition.number:
            for record in batch.records:
                self._outbox.output.send(topic, name, record.value(), home, record.timestamp()[1])
            self._monitor.counts["forwarded"] += len(batch.records)
            return None
        if name in partition.quarantined:
            reason = partition.quarantined[name].reason
        elif self._room.make():
            return partition.add(self._app.new_learner(name))
        else:
            reason = (
                f"no room for {name!r}: the worker has {self._room.limit} scopes (--max-scopes)"
            )
        for record in batch.records:
            self._bury(record, reason)
        return None

    def _answer(self, scope: Scope, batch: Batch) -> None:
        records, questions, now = batch.records, batch.messages, time.time()
        stamps_ms = [stamp_ms for _, stamp_ms in map(Message.timestamp, records)]
        oldest_ms = (now - self._max_age_s) * 1000
        if min(stamps_ms) >= oldest_ms:
            self._answer_run(scope, records, questions, stamps_ms, stale=False)
            return
        end = 0
        for stale, run in groupby(0 < stamp_ms < oldest_ms for stamp_ms in stamps_ms):
            rows = slice(end, end := end + len(list(run)))
            self._answer_run(scope, records[rows], questions[rows], stamps_ms[rows], stale)

    def _answer_run(
        self,
        scope: Scope,
        records: Sequence[Message],
        questions: Sequence[Any],
        stamps_ms: list[int],
        stale: bool,
    ) -> None:
        outcome = scope.learner.answer(questions, time.time(), stale)
        answers = outcome.answers
        keyed = zip(map(_ue_of, answers), map(dumps, answers), strict=True)
        self._outbox.output.send_all(self._outbox.answers, keyed)
        if outcome.refused:
            self._refuse(records, outcome.refused)
            questions = [q for row, q in enumerate(questions) if row not in outcome.refused]
            stamps_ms = [s for row, s in enumerate(stamps_ms) if row not in outcome.refused]
        if len(answers) != len(questions):
            raise RuntimeError(f"{len(questions)} questions got {len(answers)} answers")
        scope.traffic.add(questions, answers, stamps_ms)
        self._monitor.counts["answers"] += len(answers)
        if stale:
            self._monitor.counts["stale_answers"] += len(answers)

    def _obey(self, record: Message, partition: Partition) -> None:
        line, _, model_file = (record.value() or b"").partition(b"\n")
        try:
            command = COMMAND.validate_json(line)
        except ValidationError as error:
            self._bury(record, explain(error))
            return
        home = home_partition(command["scope"], self._partition_count)
        if 0 < record.timestamp()[1] < partition.obeyed_until_ms:
            return
        if home != partition.number:
            self._outbox.output.send(self._commands, command["scope"], record.value(), home)
        elif command["id"] not in partition.commands:
            partition.commands.append(command["id"])
            obey(command, model_file, partition, self._app)

    def _refuse(self, records: Sequence[Message], reasons: Mapping[int, str]) -> None:
        for row, reason in reasons.items():
            self._bury(records[row], reason)

    def _bury(self, record: Message, reason: str) -> None:
        self._outbox.bury(record, reason)
        self._monitor.counts["dead_letters"] += 1

"""Gives every record of a fetch to its learner, to its home partition or to the dead letters."""

import time
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import Any

from confluent_kafka import Message
from pydantic import ValidationError

from semiblind.contracts.commands import COMMAND
from semiblind.contracts.faults import explain
from semiblind.contracts.limits import MAX_RECORD_BYTES
from semiblind.contracts.topics import Channel
from semiblind.kafka.topics import home_partition
from semiblind.stream_apps.runtime.commands import has_expired, obey
from semiblind.stream_apps.runtime.cursor import Cursor, Lot
from semiblind.stream_apps.runtime.guard import in_words, teach
from semiblind.stream_apps.runtime.room import Room
from semiblind.stream_apps.runtime.savepoint import Lesson
from semiblind.stream_apps.runtime.scopes import Partition, Scope
from semiblind.stream_apps.runtime.settings import WorkerSettings
from semiblind.stream_apps.runtime.sorting import Batch, by_scope, channels
from semiblind.stream_apps.runtime.tenure import Shared

_STALE_KEY = b"\xffstale"
"""Of a record that had waited too long before it was forwarded. No scope has this name.

A header would not do: confluent-kafka fails on reading one whose name is not UTF-8.
"""


class Dispatcher:
    """Queues output and moves the cursors. It confirms and commits nothing."""

    def __init__(self, settings: WorkerSettings, shared: Shared) -> None:
        app, broker = shared.app, shared.broker
        self._app, self._outbox, self._monitor = app, shared.outbox, shared.monitor
        self._partition_count, self._max_age_s = broker.partitions, settings.max_age_s
        self._room = Room(shared.ownership, settings.max_scopes)
        self._channels = channels(broker.kafka, app.contract)

    def dispatch(self, lot: Lot, partition: Partition) -> None:
        """Handle a lot whole."""
        cursor, records = lot
        if channel := self._channels.get(cursor.topic):
            for batch in by_scope(records, channel, self._bury):
                self._hand_on(cursor, channel, batch, partition)
        else:
            for record in records:
                self._obey(cursor, record, partition)
        cursor.advance((records[-1].offset() or 0) + 1, records[-1].timestamp()[1])
        self._monitor.inputs[cursor.topic] += len(records)

    def _hand_on(
        self, cursor: Cursor, channel: Channel, batch: Batch, partition: Partition
    ) -> None:
        scope = partition.scopes.get(batch.scope) or self._new_scope(cursor, batch, partition)
        if scope is None:
            return
        scope.pace.note_input(batch.size_bytes, time.monotonic())
        if channel is self._app.contract.questions:
            self._answer(cursor, batch, partition, scope)
        else:
            lesson = Lesson(channel, batch.records, time.time())
            self._refuse(batch.records, teach(partition, scope, lesson, batch.messages).refused)

    def _new_scope(self, cursor: Cursor, batch: Batch, partition: Partition) -> Scope | None:
        """With None, the batch has been forwarded or refused."""
        name = batch.scope
        if home_partition(name, self._partition_count) != partition.number:
            for record in batch.records:
                self._forward(cursor, record, name)
            return None
        if name in partition.quarantined:
            reason = partition.quarantined[name].reason
        elif self._room.make():
            try:
                return partition.add(self._app.new_learner(name))
            except Exception as error:
                reason = f"the learner of {name!r} failed to start: {in_words(error)}"
                partition.note(name, "learner_failed", reason=reason)
        else:
            reason = (
                f"no room for {name!r}: the worker has {self._room.limit} scopes (--max-scopes)"
            )
        for record in batch.records:
            self._bury(record, reason)
        return None

    def _forward(self, cursor: Cursor, record: Message, scope: str) -> None:
        """It gets a new timestamp, since a topic may refuse one that is old."""
        if len(record) > MAX_RECORD_BYTES:
            return self._bury(record, f"its key is not {scope!r}, and it is too large to forward")
        home = home_partition(scope, self._partition_count)
        key = _STALE_KEY if self._is_stale(cursor, record) else scope.encode()
        self._monitor.counts["forwarded"] += 1
        return self._outbox.output.send(cursor.topic, key, record.value(), home)

    def _is_stale(self, cursor: Cursor, record: Message) -> bool:
        is_late = cursor.waited_s(record.timestamp()[1]) > self._max_age_s
        return is_late or record.key() == _STALE_KEY

    def _answer(self, cursor: Cursor, batch: Batch, partition: Partition, scope: Scope) -> None:
        records, channel, now = batch.records, self._app.contract.questions, time.time()
        stamps_ms = [stamp_ms for _, stamp_ms in map(Message.timestamp, records)]
        is_prompt = cursor.waited_s(max(min(stamps_ms), 1)) <= self._max_age_s
        runs = [(False, len(records))]
        if not is_prompt or _STALE_KEY in map(Message.key, records):
            staleness = groupby(self._is_stale(cursor, record) for record in records)
            runs = [(stale, len(list(run))) for stale, run in staleness]
        end = 0
        for stale, count in runs:
            rows = slice(end, end := end + count)
            lesson, questions = Lesson(channel, records[rows], now, stale), batch.messages[rows]
            answers, keyed, refused = teach(partition, scope, lesson, questions)
            self._outbox.output.send_all(self._outbox.answers, keyed)
            self._refuse(lesson.records, refused)
            scope.traffic.add(_kept(questions, refused), answers, _kept(stamps_ms[rows], refused))
            self._monitor.counts["answers"] += len(answers)
            self._monitor.counts["stale_answers"] += len(answers) * stale

    def _obey(self, cursor: Cursor, record: Message, partition: Partition) -> None:
        line, _, model_file = (record.value() or b"").partition(b"\n")
        try:
            command = COMMAND.validate_json(line)
        except ValidationError as error:
            self._bury(record, explain(error))
            return
        waited_s = cursor.waited_s(record.timestamp()[1])
        is_home = home_partition(command["scope"], self._partition_count) == partition.number
        if not is_home and not has_expired(command, waited_s):
            self._forward(cursor, record, command["scope"])
        elif command["id"] not in partition.commands:
            partition.commands.append(command["id"])
            partition.save_commands()
            obey(command, model_file, waited_s, partition)

    def _refuse(self, records: Sequence[Message], reasons: Mapping[int, str]) -> None:
        for row, reason in reasons.items():
            self._bury(records[row], reason)

    def _bury(self, record: Message, reason: str) -> None:
        self._outbox.bury(record, reason)
        self._monitor.counts["dead_letters"] += 1


def _kept(rows: list[Any], refused: Mapping[int, str]) -> list[Any]:
    return [each for row, each in enumerate(rows) if row not in refused] if refused else rows

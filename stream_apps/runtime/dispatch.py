"""Gives every record of a fetch to its learner, to its home partition or to the dead letters."""

import time
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic import ValidationError
from pydantic_core import to_json

from semiblind.contracts.commands import COMMAND
from semiblind.contracts.limits import MAX_MESSAGE_BYTES
from semiblind.contracts.topics import DEAD_LETTERS, Channel
from semiblind.kafka.settings import KafkaSettings
from semiblind.kafka.topics import home_partition
from semiblind.kafka.writer import Writer
from semiblind.stream_apps.runtime import dead_letters
from semiblind.stream_apps.runtime.app import StreamApp
from semiblind.stream_apps.runtime.commands import obey
from semiblind.stream_apps.runtime.faust_internals import Fetch, Record
from semiblind.stream_apps.runtime.monitor import Monitor
from semiblind.stream_apps.runtime.scopes import Partition, Partitions, Scope

Batch = tuple[list[Record], list[Any]]
"""One scope's records, and their messages."""


class Dispatcher:
    """Queues output on the writer and notes offsets. It confirms and commits nothing."""

    def __init__(
        self,
        app: StreamApp,
        kafka: KafkaSettings,
        partition_count: int,
        max_scopes: int,
        writer: Writer,
        monitor: Monitor,
    ) -> None:
        self._app, self._writer, self._monitor = app, writer, monitor
        self._partition_count, self._max_scopes = partition_count, max_scopes
        topics = app.contract
        self._questions, self._answers, self._commands, self._dead_letters = map(
            kafka.topic,
            (topics.questions.topic, topics.answers.topic, topics.commands, DEAD_LETTERS),
        )

    def dispatch(self, fetch: Fetch, partitions: Partitions) -> None:
        """Handle a fetch whole."""
        for at, records in fetch.records.items():
            topic, partition = at[0], partitions[at[1]]
            if topic == self._commands:
                self._obey(records, partition)
            elif topic == self._questions:
                for name, batch in self._sort(at, records, self._app.contract.questions).items():
                    if scope := self._scope(at, name, batch[0], partitions):
                        self._answer(at, scope, batch)
                        partition.touch(scope)
            elif (feedback := self._app.contract.feedback) and (learn := self._app.learn):
                for name, (own, messages) in self._sort(at, records, feedback).items():
                    if scope := self._scope(at, name, own, partitions):
                        self._refuse(at, own, learn(scope.learner, messages))
                        partition.touch(scope)
            partition.offsets[at] = records[-1].offset + 1
            self._monitor.inputs[topic] += len(records)

    def _sort(
        self, at: tuple[str, int], records: Sequence[Record], kind: Channel
    ) -> dict[str, Batch]:
        """The valid messages by scope, in order."""
        validate, scope_of = kind.schema.validator.validate_json, kind.key_of
        batches: dict[str, Batch] = {}
        for record in records:
            value = record.value
            if value is None or len(value) > MAX_MESSAGE_BYTES:
                self._bury(at, record, dead_letters.unreadable(value))
                continue
            try:
                message = validate(value)
            except ValidationError as error:
                self._bury(at, record, dead_letters.invalid(error))
                continue
            name = scope_of(message)
            batch = batches.get(name) or batches.setdefault(name, ([], []))
            batch[0].append(record)
            batch[1].append(message)
        return batches

    def _scope(
        self, at: tuple[str, int], name: str, records: Sequence[Record], partitions: Partitions
    ) -> Scope | None:
        """The scope that takes these records. With None, they have been dealt with."""
        partition = partitions[at[1]]
        if scope := partition.scopes.get(name):
            return scope
        home = home_partition(name, self._partition_count)
        if home != partition.number:
            for record in records:
                self._writer.send(at[0], name, record.value, home)
            self._monitor.forwarded += len(records)
            return None
        if name in partition.quarantined:
            reason = partition.quarantined[name].reason
        elif sum(len(each.scopes) for each in partitions.values()) >= self._max_scopes:
            reason = (
                f"no room for {name!r}: the worker has {self._max_scopes} scopes (--max-scopes)"
            )
        else:
            return partition.add(self._app.new_learner(name))
        for record in records:
            self._bury(at, record, reason)
        return None

    def _answer(self, at: tuple[str, int], scope: Scope, batch: Batch) -> None:
        records, questions = batch
        outcome = scope.learner.answer(questions, time.time())
        self._writer.send_all(self._answers, [(a["ue"], to_json(a)) for a in outcome.answers])
        if outcome.refused:
            self._refuse(at, records, outcome.refused)
            records = [r for row, r in enumerate(records) if row not in outcome.refused]
            questions = [q for row, q in enumerate(questions) if row not in outcome.refused]
        if len(outcome.answers) != len(records):
            raise RuntimeError(f"{len(records)} questions got {len(outcome.answers)} answers")
        sent_ms = time.time() * 1000
        scope.traffic.add(questions, outcome.answers, [sent_ms - r.timestamp for r in records])
        self._monitor.answers += len(records)

    def _obey(self, records: Sequence[Record], partition: Partition) -> None:
        for record in records:
            line, _, model_file = (record.value or b"").partition(b"\n")
            try:
                command = COMMAND.validate_json(line)
            except ValidationError as error:
                self._bury((self._commands, partition.number), record, dead_letters.invalid(error))
                continue
            home = home_partition(command["scope"], self._partition_count)
            if home == partition.number:
                obey(command, model_file, partition, self._app)
            else:
                self._writer.send(self._commands, command["scope"], record.value, home)

    def _refuse(
        self, at: tuple[str, int], records: Sequence[Record], reasons: Mapping[int, str]
    ) -> None:
        for row, reason in reasons.items():
            self._bury(at, records[row], reason)

    def _bury(self, at: tuple[str, int], record: Record, reason: str) -> None:
        letter = dead_letters.dead_letter(*at, record, reason, time.time())
        self._writer.send(self._dead_letters, at[0], to_json(letter))
        self._monitor.dead_letters += 1

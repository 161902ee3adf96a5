"""Brings a partition back from the topics: models first, then samples."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence

from confluent_kafka import Message

from semiblind.errors import UserError
from semiblind.kafka.topics import REPARTITIONING, home_partition
from semiblind.stream_apps.runtime.cursor import Cursor
from semiblind.stream_apps.runtime.guard import in_words, sound_figures, teach
from semiblind.stream_apps.runtime.kafka.broker import Broker
from semiblind.stream_apps.runtime.savepoint import Lesson
from semiblind.stream_apps.runtime.scopes import Partition, Scope
from semiblind.stream_apps.runtime.sorting import by_scope, channels
from semiblind.stream_apps.state import loading, records
from semiblind.stream_apps.state.loading import Latest, SavedScope
from semiblind.stream_apps.state.records import Manifest, Position


class Restorer:
    """Its steps give way to answering after each scope."""

    def __init__(self, broker: Broker, partition: Partition) -> None:
        self._app, self._broker, self._partition = partition.app, broker, partition
        self._saved: dict[str, SavedScope] = {}
        self._manifests: dict[str, Manifest] = {}
        self.is_done = False

    async def begin(self, turn: asyncio.Lock) -> None:
        """Make the partition ready to answer. Only the reading is done out of `turn`."""
        partition, topic = self._partition, self._broker.kafka.topic
        state, committed = await asyncio.gather(
            self._latest(self._app.contract.state), self._broker.committed(partition.number)
        )
        self._saved = loading.load_scopes(state)
        positions = loading.load_line(state, records.POSITION_KEY, records.POSITIONS) or {}
        partition.commands += (
            loading.load_line(state, records.COMMANDS_KEY, records.COMMAND_IDS) or ()
        )
        commands, handled_to = topic(self._app.contract.commands), {}
        for name in map(topic, self._app.contract.inputs):
            in_group = committed.get(name, 0)
            position = positions.get(partition.label(name), Position(in_group, in_group))
            handled_to[name] = position.handled_to
            start = position.handled_to if name == commands else position.saved_to
            partition.cursors[name] = Cursor(name, partition.number, start)

        del state
        async with turn:
            is_old = any(saved.is_version_1 for saved in self._saved.values())
            self.is_done = is_old or partition.offsets() != handled_to or not self._saved
            if self.is_done and self._saved:
                await self._read_samples()
            for saved in self._saved.values():
                self._restore(saved)
                await asyncio.sleep(0)
            if self.is_done:
                scopes = [scope async for scope in self._recalled()]
                for name, end in handled_to.items():
                    await self._relearn(partition.cursors[name], end)
                for scope in scopes:
                    self._announce(scope)
        # The group's offset is ahead if an operator has skipped a backlog.
        for name, in_group in committed.items():
            partition.cursors[name].offset = max(partition.cursors[name].offset, in_group)

    async def finish(self) -> None:
        """Bring back the samples, while the partition answers."""
        await self._read_samples()
        async for scope in self._recalled():
            self._announce(scope)

    async def _latest(self, topic: str) -> Latest:
        latest: Latest = {}
        async for batch in self._broker.read(
            self._broker.kafka.topic(topic), self._partition.number
        ):
            # Copied, because malloc gives what the reader's thread allocated to no other thread,
            # and the models and samples that these become could then not take their place.
            values = [(value := record.value()) and bytes(memoryview(value)) for record in batch]
            loading.keep_latest(
                latest, zip([record.key() for record in batch], values, strict=True)
            )
        return latest

    async def _read_samples(self) -> None:
        samples = await self._latest(self._app.contract.samples)
        loading.load_samples(self._saved, samples)

    def _restore(self, saved: SavedScope) -> None:
        partition, count = self._partition, self._broker.partitions
        if home_partition(saved.name, count) != partition.number:
            state = self._broker.kafka.topic(self._app.contract.state)
            raise UserError(
                f"scope {saved.name!r} was saved when {state} had fewer than {count} partitions, "
                f"and would be forgotten. {REPARTITIONING}"
            )
        try:
            saved.restore(learner := self._app.new_learner(saved.name))
            scope = partition.add(learner, is_whole=False)
        except Exception as error:
            partition.quarantine(saved.name, in_words(error), saved.footprint())
            return
        scope.pace.save.at = time.monotonic()
        scope.pace.model.size_bytes = sum(map(len, saved.state.values()))
        saved.drop_models()
        if manifest := saved.manifest():
            self._manifests[saved.name] = manifest

    async def _recalled(self) -> AsyncIterator[Scope]:
        partition = self._partition
        for name in list(self._saved):
            saved, scope = self._saved.pop(name), partition.scopes.get(name)
            if scope is None:
                partition.quarantined[name].footprint = saved.footprint()
                continue
            try:
                scope.footprint = saved.recall(scope.learner)
                scope.is_whole = True
                scope.secure()
            except Exception as error:
                partition.quarantine(name, in_words(error), saved.footprint())
                continue
            scope.fitted_samples = scope.samples_added if scope.learner.version else 0
            partition.may_fit[name] = scope
            if saved.is_version_1:
                partition.touch(scope, urgent=True)
            else:
                partition.hear(scope)
            yield scope
            await asyncio.sleep(0)

    async def _relearn(self, cursor: Cursor, end: int) -> None:
        """Learn from input that an owner had answered, but not saved, when it crashed."""
        if cursor.offset < end:
            async for batch in self._broker.read(
                cursor.topic, cursor.partition, cursor.offset, end
            ):
                self._learn_silently(cursor.topic, batch)
                cursor.offset = (batch[-1].offset() or 0) + 1
                await asyncio.sleep(0)
        cursor.offset = end

    def _learn_silently(self, topic: str, batch: Sequence[Message]) -> None:
        partition = self._partition
        channel = channels(self._broker.kafka, self._app.contract)[topic]
        for name, own, messages, _ in by_scope(batch, channel, lambda *_: None):
            scope, manifest = partition.scopes.get(name), self._manifests.get(name)
            # A scope's first input comes with its first save, so any other was refused or sent on.
            if scope is None or manifest is None:
                continue
            learned_to = manifest["learned_to"].get(partition.label(topic), 0)
            seen = sum((record.offset() or 0) < learned_to for record in own)
            # It was answered after the save and before now, whatever its sender's clock said.
            then = min(max(own[-1].timestamp()[1] / 1000, manifest["saved_at"]), time.time())
            if seen < len(own):
                teach(partition, scope, Lesson(channel, own[seen:], then), messages[seen:])

    def _announce(self, scope: Scope) -> None:
        if figures := sound_figures(self._partition, scope):
            scope.figures, phase, samples = figures, figures["phase"], figures["samples"]
            self._partition.note(scope.name, "restored", phase=phase, samples=samples)

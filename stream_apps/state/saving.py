"""Writes what has changed in a learner, in an order that a crash at any point cannot spoil."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_json

from semiblind.arrays import Arrays
from semiblind.contracts.metrics import Figures
from semiblind.kafka.writer import Writer
from semiblind.models.learner import Learner
from semiblind.models.samples import Stored
from semiblind.stream_apps.state.npz import pack_model
from semiblind.stream_apps.state.records import PROGRESS, Manifest, SampleKey, StateKey, seal


@dataclass
class Change:
    """One scope's pending writes. It shares nothing that a learner changes later."""

    partition: int
    erased: list[StateKey | SampleKey] = field(default_factory=list)
    samples: list[tuple[SampleKey, Stored]] = field(default_factory=list)
    models: dict[StateKey, Arrays] = field(default_factory=dict)
    progress: tuple[StateKey, Manifest, bytes] | None = None
    outdated: list[StateKey | SampleKey] = field(default_factory=list)


@dataclass
class Footprint:
    """What the topics hold for one scope, as far as its present owner knows."""

    scope: str
    partition: int
    state_keys: set[StateKey] = field(default_factory=set)
    slots: dict[str, int] = field(default_factory=dict)
    """By ring, how many of its first slots may hold a sample."""
    rings: dict[str, tuple[int, int]] = field(default_factory=dict)
    """As in the latest manifest."""
    models: dict[str, tuple[StateKey, Arrays]] = field(default_factory=dict)
    """Those that this owner has written."""

    def update(
        self, learner: Learner[Any, Any], figures: Figures, epoch: int, now: float
    ) -> Change:
        """The writes that bring the topics up to date, which count as done from here on."""
        change = Change(self.partition)
        self._update_samples(learner, change)
        models = learner.models()
        for name, model in models.items():
            key, written = self.models.get(name, (None, None))
            if written is not model:
                # The slot that the latest manifest names must stay whole until the next one.
                slot = int(key is not None and key.part.endswith(".0"))
                key = StateKey(self.scope, epoch, f"{name}.{slot}")
                self.models[name], change.models[key] = (key, model), model
        manifest: Manifest = {
            "saved_at": now,
            "phase": figures["phase"],
            "model_version": figures["model_version"],
            "source": figures["source"],
            "samples": figures["samples"],
            "accuracy": figures["accuracy"],
            "rings": dict(self.rings),
            "models": {name: self.models[name][0].part for name in models},
        }
        change.progress = StateKey(self.scope, epoch, PROGRESS), manifest, learner.counters()
        older = {key for key in self.state_keys if key.epoch < epoch}
        change.outdated += sorted(older)
        self.state_keys = self.state_keys - older | {change.progress[0], *change.models}
        return change

    def erase(self) -> Change:
        """The writes that remove the scope."""
        samples = [
            SampleKey(self.scope, r, n) for r, used in self.slots.items() for n in range(used)
        ]
        return Change(self.partition, erased=[*sorted(self.state_keys), *samples])

    def _update_samples(self, learner: Learner[Any, Any], change: Change) -> None:
        for name, ring in learner.rings.items():
            added, capacity = self.rings.get(name, (0, ring.capacity))
            # With another capacity every sample belongs in another slot.
            new = ring.since(added if capacity == ring.capacity else 0)
            change.samples += [
                (SampleKey(self.scope, name, sample.number % ring.capacity), sample)
                for sample in new
            ]
            used = max(self.slots.get(name, 0), min(ring.added, ring.capacity))
            change.outdated += [SampleKey(self.scope, name, n) for n in range(ring.capacity, used)]
            self.slots[name] = min(used, ring.capacity)
            self.rings[name] = ring.added, ring.capacity


def save(writer: Writer, state_topic: str, sample_topic: str, changes: Sequence[Change]) -> None:
    """Returns once the broker has confirmed all but the deletion of outdated records."""

    def delete(keys: Sequence[StateKey | SampleKey], partition: int) -> None:
        for key in keys:
            topic = state_topic if isinstance(key, StateKey) else sample_topic
            writer.send(topic, to_json(key), None, partition)

    for change in changes:
        delete(change.erased, change.partition)
        for slot, (number, sample_id, payload) in change.samples:
            value = seal((number, sample_id), payload)
            writer.send(sample_topic, to_json(slot), value, change.partition)
        for key, model in change.models.items():
            writer.send(state_topic, to_json(key), seal(None, pack_model(model)), change.partition)
    writer.confirm()
    for change in changes:
        if change.progress is not None:
            key, manifest, progress = change.progress
            writer.send(state_topic, to_json(key), seal(manifest, progress), change.partition)
    writer.confirm()
    for change in changes:
        delete(change.outdated, change.partition)

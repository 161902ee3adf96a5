"""Reads scopes back from the state and sample topics."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

from confluent_kafka import Message
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_json

from semiblind.arrays import Arrays
from semiblind.models.learner import Learner
from semiblind.models.samples import Stored
from semiblind.stream_apps.state import records
from semiblind.stream_apps.state.npz import unpack_model
from semiblind.stream_apps.state.records import PROGRESS, Manifest, SampleKey, StateKey
from semiblind.stream_apps.state.saving import Footprint

log = logging.getLogger(__name__)

K = TypeVar("K", StateKey, SampleKey)


@dataclass
class SavedScope:
    """The latest value of each of a scope's keys. Methods raise ValueError on a bad record."""

    name: str
    partition: int
    state: dict[StateKey, bytes] = field(default_factory=dict)
    samples: dict[SampleKey, bytes] = field(default_factory=dict)

    def manifest(self) -> Manifest | None:
        """The one in force. None if the scope's first save never finished."""
        return None if self._epoch() is None else self._progress()[0]

    def model_file(self, name: str) -> bytes | None:
        """A model in force, as an npz file."""
        manifest = self.manifest()
        if manifest is None or name not in manifest["models"]:
            return None
        return records.unseal(self._part(manifest["models"][name]), records.NO_LINE)[1]

    def restore(self, learner: Learner[Any, Any]) -> None:
        """Fill a new learner. Records that are out of force are checked too, as they will go."""
        for key, value in self.state.items():
            _check(key, value)
        for slot, value in self.samples.items():
            _check(slot, value)
        if self._epoch() is None:
            return
        manifest, progress = self._progress()
        if set(manifest["rings"]) != set(learner.rings):
            raise ValueError(f"the saved rings are {sorted(manifest['rings'])}")
        by_ring = defaultdict(list)
        for slot, value in self.samples.items():
            (number, sample_id), payload = records.unseal(value, records.SAMPLE_LINE)
            by_ring[slot.ring].append(Stored(number, sample_id, payload))
        for name, ring in learner.rings.items():
            added = manifest["rings"][name][0]
            kept = {each.number: each for each in by_ring[name] if each.number < added}
            ring.restore(sorted(kept.values()), added)
        models: dict[str, Arrays] = {
            name: unpack_model(self.model_file(name) or b"") for name in manifest["models"]
        }
        learner.restore(progress, models)
        learner.recall()

    def footprint(self, manifest: Manifest | None) -> Footprint:
        """What a new owner starts from."""
        slots: dict[str, int] = {}
        for key in self.samples:
            slots[key.ring] = max(slots.get(key.ring, 0), key.slot + 1)
        rings = {} if manifest is None else dict(manifest["rings"])
        return Footprint(self.name, self.partition, set(self.state), slots, rings)

    def _epoch(self) -> int | None:
        return max((key.epoch for key in self.state if key.part == PROGRESS), default=None)

    def _progress(self) -> tuple[Manifest, bytes]:
        return records.unseal(self._part(PROGRESS), records.MANIFEST)

    def _part(self, part: str) -> bytes:
        key = StateKey(self.name, self._epoch() or 0, part)
        if key not in self.state:
            raise ValueError(f"record {to_json(key).decode()} is missing")
        _check(key, self.state[key])
        return self.state[key]


class Loaded(NamedTuple):
    """What some partitions hold."""

    scopes: list[SavedScope]
    highest_epoch: int


def load(state: Iterable[Message], samples: Iterable[Message] = ()) -> Loaded:
    """Sort records by scope. Of each key only the last value is kept."""
    scopes: dict[tuple[str, int], SavedScope] = {}

    def scope(name: str, partition: int) -> SavedScope:
        return scopes.setdefault((name, partition), SavedScope(name, partition))

    highest_epoch = 0
    for key, partition, value in _latest(state, records.STATE_KEY):
        highest_epoch = max(highest_epoch, key.epoch)
        if value is not None:
            scope(key.scope, partition).state[key] = value
    for slot, partition, value in _latest(samples, records.SAMPLE_KEY):
        if value is not None:
            scope(slot.scope, partition).samples[slot] = value
    return Loaded(list(scopes.values()), highest_epoch)


def _latest(
    messages: Iterable[Message], schema: TypeAdapter[K]
) -> Iterator[tuple[K, int, bytes | None]]:
    latest = {(m.key() or b"", m.partition() or 0): m for m in messages}
    for (key, partition), message in latest.items():
        try:
            yield schema.validate_json(key), partition, message.value()
        except ValidationError:
            where = f"{message.topic()}, partition {partition}, offset {message.offset()}"
            log.warning(
                "%s: the key %r names no scope, so the record is left alone", where, key[:99]
            )


def _check(key: StateKey | SampleKey, value: bytes) -> None:
    try:
        records.check(value)
    except ValueError as error:
        raise ValueError(f"record {to_json(key).decode()} {error}") from None

"""Reads scopes back from the state and sample topics."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, TypeVar

from pydantic import TypeAdapter, ValidationError

from semiblind.models.learner import Learner, Saved
from semiblind.models.samples import Block
from semiblind.stream_apps.state import records, version_1
from semiblind.stream_apps.state.history import HISTORY, History, Reign
from semiblind.stream_apps.state.npz import pack_model, unseal_model
from semiblind.stream_apps.state.records import H, Manifest, SampleKey, StateKey, state_key
from semiblind.stream_apps.state.saving import Footprint, Key

log = logging.getLogger(__name__)

K = TypeVar("K", StateKey, SampleKey)

Latest = dict[bytes, bytes]
"""The last value of each key that has not been deleted."""


@dataclass
class SavedScope:
    """One scope's records. Methods raise ValueError on a bad one."""

    name: str
    state: Latest = field(default_factory=dict)
    samples: Latest = field(default_factory=dict)

    @property
    def is_version_1(self) -> bool:
        """If so, `restore` needs the samples too."""
        return state_key(self.name, records.COUNTERS) not in self.state

    def manifest(self) -> Manifest | None:
        """None if the scope's first save, in format 1, never finished."""
        return version_1.manifest(self._checked) if self.is_version_1 else self._counters[0]

    def history(self) -> History:
        """Which model is in force since when, and which earlier ones are kept."""
        manifest = self.manifest()
        if manifest is None or "model" not in manifest["models"]:
            return History()
        history = History(Reign(manifest["model_version"], manifest["saved_at"]))
        if not self.is_version_1 and manifest["model_version"]:
            history = records.unseal(self._part(records.HISTORY), HISTORY)[0]
        if history.current:
            history.current.accuracy = manifest["accuracy"]
        return history

    def model_file(self, name: str) -> bytes | None:
        """A model in force, as an npz file."""
        manifest = self.manifest()
        if manifest is None or name not in manifest["models"]:
            return None
        if self.is_version_1:
            return version_1.model_file(self._checked, name)
        return pack_model(unseal_model(self._part(f"model/{name}")))

    def restore(self, learner: Learner[Any, Any]) -> None:
        """Make a new learner ready to answer."""
        if (manifest := self.manifest()) is None:
            return None
        if self.is_version_1:
            return version_1.restore(self._checked, self.samples, learner)
        if set(manifest["rings"]) != set(learner.rings):
            raise ValueError(f"the saved rings are {sorted(manifest['rings'])}")
        for name, (_, added) in manifest["rings"].items():
            learner.rings[name].added = added
        models = {name: unseal_model(self._part(f"model/{name}")) for name in manifest["models"]}
        saved = Saved(records.unsqueeze(self._counters[1]), models, {})
        key = state_key(self.name, records.COUNTERS)
        if (version := records.version_of(key, self.state[key])) < records.FORMAT_VERSION:
            saved = learner.upgraded(saved, version)
        learner.restore(saved.counters, saved.models)
        learner.pinned = manifest["pinned"]
        return None

    def drop_models(self) -> None:
        """Free their records' memory, once `restore` has unpacked them."""
        manifest = None if self.is_version_1 else self.manifest()
        for name in manifest["models"] if manifest else ():
            self.state[state_key(self.name, f"model/{name}")] = b""

    def recall(self, learner: Learner[Any, Any]) -> Footprint:
        """Give a restored learner its samples. Returns what its new owner starts from."""
        footprint = self.footprint()
        footprint.history, footprint.models = self.history(), dict(learner.models())
        if not self.is_version_1:
            self._refill(learner, footprint)
        learner.recall()
        return footprint

    def footprint(self) -> Footprint:
        """Enough to erase the scope, whatever its records hold."""
        keys: set[Key] = {("state", key) for key in self.state}
        keys.update(("samples", key) for key in self.samples)
        try:
            earlier = self.history().earlier
        except ValueError:
            earlier = []
        keys.update(("history", records.history_key(self.name, each.version)) for each in earlier)
        return Footprint(self.name, keys)

    def _refill(self, learner: Learner[Any, Any], footprint: Footprint) -> None:
        spans, by_ring = self._counters[0]["rings"], defaultdict(list)
        for key, value in self.samples.items():
            _, ring, first = records.SAMPLE_KEY.validate_json(key)
            if records.version_of(key, value) > 1 and first in range(*spans.get(ring, (0, 0))):
                (size, id_bytes), body = records.unseal(value, records.BLOCK_LINE)
                by_ring[ring].append(Block(first, size, body[:id_bytes], body[id_bytes:]))
                footprint.keys.remove(("samples", key))
        for name, (first, added) in spans.items():
            if blocks := sorted(by_ring[name]):
                learner.rings[name].refill(blocks, added)
            elif first < added:
                log.warning("the samples topic has lost ring %s of %r", name, self.name)
            footprint.blocks[name], footprint.added[name] = {each.first for each in blocks}, added

    @cached_property
    def _checked(self) -> Latest:
        """Records that are out of force are checked too, as the next save deletes them."""
        versions = {records.version_of(key, value) for key, value in self.state.items()}
        if self.is_version_1 and versions - {1}:
            raise ValueError(f"record {state_key(self.name, records.COUNTERS).decode()} is missing")
        return self.state

    @cached_property
    def _counters(self) -> tuple[Manifest, bytes]:
        return records.unseal(self._part(records.COUNTERS), records.MANIFEST)

    def _part(self, part: str) -> bytes:
        key = state_key(self.name, part)
        if key not in self._checked:
            raise ValueError(f"record {key.decode()} is missing")
        return self.state[key]


def keep_latest(latest: Latest, records: Iterable[tuple[bytes | None, bytes | None]]) -> Latest:
    """Do to keys and values what compaction does."""
    for key, value in records:
        if value is None:
            latest.pop(key or b"", None)
        else:
            latest[key or b""] = value
    return latest


def load_scopes(state: Mapping[bytes, bytes]) -> dict[str, SavedScope]:
    """By name, without their samples."""
    scopes: dict[str, SavedScope] = {}
    for name, key, value in _by_scope(state, records.STATE_KEY):
        (scopes.get(name) or scopes.setdefault(name, SavedScope(name))).state[key] = value
    return scopes


def load_samples(scopes: dict[str, SavedScope], samples: Mapping[bytes, bytes]) -> None:
    """Give each scope its sample records. Those of no known scope are left alone."""
    for name, key, value in _by_scope(samples, records.SAMPLE_KEY):
        if name in scopes:
            scopes[name].samples[key] = value


def load_line(state: Mapping[bytes, bytes], key: bytes, schema: TypeAdapter[H]) -> H | None:
    """A partition's own record. None if it is absent or damaged: the group's offsets stand in."""
    if key not in state:
        return None
    try:
        records.version_of(key, state[key])
        return records.unseal(state[key], schema)[0]
    except ValueError as error:
        log.error("%s; going on without it", error)
        return None


def _by_scope(
    latest: Mapping[bytes, bytes], schema: TypeAdapter[K]
) -> Iterator[tuple[str, bytes, bytes]]:
    for key, value in latest.items():
        try:
            yield schema.validate_json(key).scope, key, value
        except ValidationError:
            if key not in (records.POSITION_KEY, records.COMMANDS_KEY):
                log.warning("the saved key %r names no scope, so it is left alone", key[:99])

"""Turns what has changed in a learner into records."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pydantic_core import to_json

from semiblind.arrays import Arrays
from semiblind.contracts.metrics import Figures
from semiblind.models.learner import Learner
from semiblind.stream_apps.state import records
from semiblind.stream_apps.state.history import HISTORY, History, Origin, Reign
from semiblind.stream_apps.state.npz import seal_model
from semiblind.stream_apps.state.records import Manifest, Offsets, Record, Store, seal, state_key

Key = tuple[Store, bytes]


@dataclass
class Change:
    """One scope's pending writes, for one transaction. It shares nothing that changes later."""

    ready: list[Record] = field(default_factory=list)
    models: dict[Key, Arrays] = field(default_factory=dict)
    upkeep_bytes: int = 0
    """What every save writes again, however little is new."""
    model_bytes: int = 0
    """Known once `records` has been read."""

    def records(self) -> Iterator[Record]:
        """Packs the models, which is slow enough to be left to another thread."""
        yield from self.ready
        for key, model in self.models.items():
            value = seal_model(model)
            self.model_bytes += len(value)
            yield Record(*key, value)


@dataclass
class Footprint:
    """What the topics hold for one scope, as far as its present owner knows."""

    scope: str
    keys: set[Key] = field(default_factory=set)
    """All but those of `blocks`."""
    blocks: dict[str, set[int]] = field(default_factory=dict)
    """By ring, the number of each block's first sample."""
    added: dict[str, int] = field(default_factory=dict)
    models: dict[str, Arrays] = field(default_factory=dict)
    history: History = field(default_factory=History)
    coming: tuple[Origin, int | None] = ("fit", None)
    """Where the next new model is from, and the version that it copies."""
    landmark_saved: bool = False

    def update(
        self, learner: Learner[Any, Any], figures: Figures, learned_to: Offsets, now: float
    ) -> Change:
        """The writes that bring the topics up to date, which count as done from here on."""
        change = Change()
        rings = {name: self._update_ring(name, learner, change) for name in learner.rings}
        keys = self._update_history(learner.version, figures, now, change)
        models = learner.models()
        for name, model in models.items():
            key: Key = "state", state_key(self.scope, f"model/{name}")
            keys.add(key)
            if self.models.get(name) is not model or key not in self.keys:
                change.models[key] = model
        manifest: Manifest = {
            "saved_at": now,
            "phase": figures["phase"],
            "model_version": figures["model_version"],
            "source": figures["source"],
            "samples": figures["samples"],
            "accuracy": figures["accuracy"],
            "pinned": learner.pinned,
            "rings": rings,
            "models": list(models),
            "learned_to": learned_to,
        }
        key = "state", state_key(self.scope, records.COUNTERS)
        value = seal(manifest, records.squeeze(learner.counters()))
        keys.add(key)
        change.upkeep_bytes += len(value)
        # Deletions go first: a block may take the key of a sample of format 1.
        change.ready[:0] = [Record(*outdated, None) for outdated in sorted(self.keys - keys)]
        change.ready.append(Record(*key, value))
        self.keys, self.models = keys, dict(models)
        return change

    def erase(self) -> Change:
        """The writes that remove the scope."""
        blocks = [self._block_key(ring, n) for ring, firsts in self.blocks.items() for n in firsts]
        return Change([Record(*key, None) for key in (*sorted(self.keys), *blocks)])

    def distrust(self, history_too: bool) -> None:
        """The topics have lost what was written, so the next update writes it all."""
        self.added = {}
        self.keys = {key for key in self.keys if key[0] != "state"}
        if history_too:
            self.history.earlier.clear()

    def _update_ring(
        self, name: str, learner: Learner[Any, Any], change: Change
    ) -> tuple[int, int]:
        ring = learner.rings[name]
        firsts = ring.firsts()
        for first in self.blocks.get(name, set()) - firsts:
            change.ready.append(Record(*self._block_key(name, first), None))
        if blocks := ring.blocks(since=self.added.get(name, 0)):
            for first, size, ids, payloads in blocks:
                value = seal((size, len(ids)), ids + payloads)
                change.ready.append(Record(*self._block_key(name, first), value))
            change.upkeep_bytes += len(value)
        self.blocks[name], self.added[name] = firsts, ring.added
        return min(firsts, default=ring.added), ring.added

    def _update_history(
        self, version: int, figures: Figures, now: float, change: Change
    ) -> set[Key]:
        history, last = self.history, self.history.current
        if version and (last is None or last.version != version):
            history.succeed(Reign(version, now, *self.coming))
            self.coming = "fit", None
            if last is not None and last in history.earlier and "model" in self.models:
                change.models[self._history_key(last)] = self.models["model"]
        if (current := history.current) is None:
            return set()
        current.accuracy, current.labels = figures["accuracy"], figures["labels"]
        key: Key = "state", state_key(self.scope, records.HISTORY)
        if current is not last or key not in self.keys or current.landmark != self.landmark_saved:
            self.landmark_saved = current.landmark
            change.ready.append(Record(*key, seal(HISTORY.dump_python(history))))
        return {key, *map(self._history_key, history.earlier)}

    def _block_key(self, ring: str, first: int) -> Key:
        return "samples", to_json(records.SampleKey(self.scope, ring, first))

    def _history_key(self, reign: Reign) -> Key:
        return "history", records.history_key(self.scope, reign.version)

"""What a worker holds for the partitions that it owns."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from pydantic import JsonValue

from semiblind.contracts.metrics import Figures
from semiblind.errors import UserError
from semiblind.kafka.reader import Reader
from semiblind.kafka.settings import KafkaSettings
from semiblind.kafka.topics import home_partition
from semiblind.models.learner import Happening, Learner
from semiblind.stream_apps.runtime.app import StreamApp
from semiblind.stream_apps.runtime.traffic import TrafficMeter
from semiblind.stream_apps.state.loading import SavedScope, load
from semiblind.stream_apps.state.saving import Change, Footprint

log = logging.getLogger(__name__)


@dataclass
class Scope:
    """A learner, with what is saved and published of it."""

    learner: Learner[Any, Any]
    footprint: Footprint
    figures: Figures
    """As of the latest save."""
    changed: bool = False
    traffic: TrafficMeter = field(default_factory=TrafficMeter)
    fit_after: float = 0.0
    """A monotonic time: the end of the last fit, or later if that failed."""


@dataclass
class Quarantine:
    """A scope whose saved records cannot be used. They stay as they are, for an operator."""

    reason: str
    footprint: Footprint


@dataclass
class Partition:
    """One partition number of all the app's topics."""

    number: int
    epoch: int
    scopes: dict[str, Scope] = field(default_factory=dict)
    quarantined: dict[str, Quarantine] = field(default_factory=dict)
    offsets: dict[tuple[str, int], int] = field(default_factory=dict)
    """Next offsets of the input that was handled since the last checkpoint."""
    erasures: list[Change] = field(default_factory=list)
    happenings: list[tuple[str, Happening]] = field(default_factory=list)
    """With their scopes, until the next checkpoint publishes them."""

    def add(self, learner: Learner[Any, Any], footprint: Footprint | None = None) -> Scope:
        """Take on a scope."""
        footprint = footprint or Footprint(learner.scope, self.number)
        scope = self.scopes[learner.scope] = Scope(learner, footprint, learner.figures())
        return scope

    def touch(self, scope: Scope) -> None:
        """Note that a learner has been used."""
        scope.changed = True
        if happenings := scope.learner.take_happenings():
            self.happenings += [(scope.learner.scope, happening) for happening in happenings]

    def note(self, scope: str, event: str, **detail: JsonValue) -> None:
        """Queue an event of the runtime's own."""
        version = self.scopes[scope].learner.version if scope in self.scopes else 0
        self.happenings.append((scope, Happening(event, version, detail)))

    def take_changes(self, now: float) -> list[Change]:
        """All that is unsaved."""
        changes, self.erasures = self.erasures, []
        for scope in self.scopes.values():
            if scope.changed:
                scope.changed, scope.figures = False, scope.learner.figures()
                changes.append(
                    scope.footprint.update(scope.learner, scope.figures, self.epoch, now)
                )
        return changes


Partitions = dict[int, Partition]


def all_scopes(partitions: Partitions) -> Iterator[tuple[Partition, Scope]]:
    """Every scope that has a learner."""
    return ((each, scope) for each in partitions.values() for scope in each.scopes.values())


def restore_partitions(
    kafka: KafkaSettings, app: StreamApp, numbers: Sequence[int], of: int, generation: int
) -> Partitions:
    """Read back the partitions `numbers` out of `of`. Blocks."""
    topics = app.contract
    with Reader(kafka) as reader:
        loaded = load(
            reader.read_all(kafka.topic(topics.state), numbers),
            reader.read_all(kafka.topic(topics.samples), numbers),
        )
    # The owner before saw no higher epoch than we do, in an earlier generation. So its epoch is
    # below ours, even if it has yet to write it, and no clock has to be right.
    partitions = {n: Partition(n, loaded.highest_epoch + generation) for n in numbers}
    for saved in loaded.scopes:
        if home_partition(saved.name, of) != saved.partition:
            raise UserError(
                f"scope {saved.name!r} was saved when {kafka.topic(topics.state)} had fewer than "
                f"{of} partitions, and would be forgotten. Export the models, and import them "
                "under a new --topic-prefix"
            )
        _restore_scope(partitions[saved.partition], saved, app.new_learner)
    return partitions


def _restore_scope(
    partition: Partition, saved: SavedScope, new_learner: Callable[[str], Learner[Any, Any]]
) -> None:
    learner = new_learner(saved.name)
    try:
        saved.restore(learner)
    except ValueError as error:
        reason = f"the saved state of {saved.name!r} cannot be used: {error}"
        log.error("%s. Its input goes to the dead letters; see `semiblind model forget`", reason)
        partition.quarantined[saved.name] = Quarantine(reason, saved.footprint(None))
        partition.note(saved.name, "state_unusable", reason=reason)
    else:
        figures = partition.add(learner, saved.footprint(saved.manifest())).figures
        partition.note(saved.name, "restored", phase=figures["phase"], samples=figures["samples"])

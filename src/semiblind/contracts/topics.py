"""An app's topics and the messages on them. Names are given without the topic prefix."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from semiblind.contracts.fields import AppName

METRICS = "metrics"
DEAD_LETTERS = "dead-letters"


class Channel(NamedTuple):
    """A public topic with one kind of message."""

    topic: str
    message: str
    """Its name in `semiblind schema`."""
    schema: TypeAdapter[Any]
    key_of: Callable[[Any], str]
    """A message's record key: the scope of an input, and the UE of an answer."""
    key: str
    """That key, in words."""
    description: str


@dataclass(frozen=True)
class Contract:
    """All that clients and workers must agree on about one app."""

    name: AppName
    scope: str
    """The field that names what one learner serves: `cluster` or `site`."""
    questions: Channel
    answers: Channel
    snapshot: Any
    """The type of its snapshots on the metrics topic."""
    snapshot_name: str
    feedback: Channel | None = None

    @property
    def commands(self) -> str:
        """The topic of `semiblind model`'s commands."""
        return f"{self.name}.commands"

    @property
    def state(self) -> str:
        """The compacted topic of models and counters."""
        return f"{self.name}.state"

    @property
    def samples(self) -> str:
        """The compacted topic of samples."""
        return f"{self.name}.samples"

    @property
    def history(self) -> str:
        """The compacted topic of earlier models, which a worker only writes."""
        return f"{self.name}.history"

    @property
    def stores(self) -> list[str]:
        """The compacted topics."""
        return [self.state, self.samples, self.history]

    @property
    def inputs(self) -> list[str]:
        """The topics that a worker consumes."""
        public = (channel.topic for channel in (self.questions, self.feedback) if channel)
        return [*public, self.commands]

"""What UEs, emulated or recorded, look like to whoever drives them, with or without Kafka."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, TypeVar

from pydantic import JsonValue

from semiblind.contracts.beams import Feedback

Q_co = TypeVar("Q_co", covariant=True)
A_contra = TypeVar("A_contra", contravariant=True)


class Announcement(NamedTuple):
    """An event for the metrics topic."""

    scope: str
    event: str
    detail: dict[str, JsonValue]


class Fleet(Protocol[Q_co, A_contra]):
    """UEs that measure only what the answers ask for."""

    @property
    def step_s(self) -> float:
        """The fleet's own seconds that the latest step covered."""

    def step(self, now: float) -> Sequence[Q_co]:
        """Move the world on by one step; `now` becomes the messages' `time`."""

    def obey(self, answers: Sequence[A_contra]) -> Sequence[Feedback]:
        """Act on answers, in any order and however late. Repeats and strangers' are ignored."""

    def layout(self) -> Sequence[Announcement]:
        """`layout` events, whose detail is `{"sites": [{"name", "x_m", "y_m"}, ...]}`."""

    def take_changes(self) -> Sequence[Announcement]:
        """`world_changed` events since the last call, whose detail has a `description`."""

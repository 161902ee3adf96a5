"""All that a worker needs of Kafka. Topic names are full names."""

from collections.abc import AsyncIterator, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, Protocol

from confluent_kafka import Message

from semiblind.kafka.settings import KafkaSettings
from semiblind.kafka.writer import Writer
from semiblind.stream_apps.runtime.cursor import Cursor, End
from semiblind.stream_apps.state.records import Record


class FencedError(Exception):
    """The partition has been claimed anew, so nothing more can be saved under this claim."""


class Lot(NamedTuple):
    """Consecutive records of one partition of one topic."""

    cursor: Cursor
    records: Sequence[Message]


class Claim(Protocol):
    """The sole right to save one partition's state. Taking it ends every earlier claim."""

    async def commit(self, records: Iterable[Record]) -> None:
        """Write all or nothing. Waits while Kafka is away."""

    def close(self) -> None:
        """Make a commit that is waiting, and any later one, raise FencedError."""


class Member(Protocol):
    """A worker, as its consumer group sees it."""

    async def assigned(self, partitions: Collection[int]) -> None:
        """It now has these too."""

    async def revoked(self, partitions: Collection[int]) -> None:
        """Their next owner gets them when this returns."""

    async def lost(self) -> None:
        """It is out of touch with the group. The next `assigned` names all that it has then."""

    def granted(self) -> frozenset[int]:
        """All that it has, or none while it is out of touch. Any thread may ask."""


class Broker(Protocol):
    """One app's topics and consumer group. Methods wait while Kafka is away, unless they say."""

    kafka: KafkaSettings
    partitions: int

    def output(self) -> Writer:
        """A new one, outside transactions so that no reader waits for a commit."""

    async def belong(self, member: Member) -> None:
        """Join the group, and stay in it until `leave`. UserError if the group refuses."""

    def leave(self) -> None:
        """Let the others take over now, not after the session times out."""

    async def claim(self, partition: int) -> Claim:
        """Fence the partition's earlier owners, and settle what they were committing."""

    def tell_group(self, partition: int, offsets: Mapping[str, int]) -> None:
        """Commit these when the group will have them, for the tools that show its lag."""

    async def committed(self, partition: int) -> dict[str, int]:
        """The group's offsets, for the input topics that have one."""

    def read(
        self, topic: str, partition: int, start: int = 0, end: int | None = None
    ) -> AsyncIterator[Sequence[Message]]:
        """The committed records that are there now, in batches."""

    async def fetch(self, cursors: Collection[Cursor], most: int) -> list[Lot]:
        """New input, or none after a moment. The last fetch must have been handled."""

    def reconnect(self) -> None:
        """Make the next fetch start afresh from the cursors."""

    async def topic_ids(self) -> dict[str, str]:
        """Of the input and compacted topics, after making any of the app's that is missing.

        UserError if their number of partitions has changed.
        """

    async def ends(self, cursors: Collection[Cursor]) -> dict[Cursor, End] | None:
        """An empty partition ends at 0. None if Kafka does not answer soon."""

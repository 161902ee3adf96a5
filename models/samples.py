"""A bounded store of labelled samples that also remembers which ids it has counted."""

from collections import deque
from collections.abc import Iterable
from itertools import islice
from typing import Generic, NamedTuple, TypeVar

from pydantic import TypeAdapter

S = TypeVar("S")


class Stored(NamedTuple):
    """A sample as JSON, with its place in the order of arrival."""

    number: int
    id: str
    payload: bytes


class SampleRing(Generic[S]):
    """The latest `capacity` samples, oldest first.

    They are kept encoded, so handing them to a fit or to the samples topic copies bytes and does
    not hold up answers.
    """

    def __init__(self, schema: TypeAdapter[S], capacity: int) -> None:
        self.schema = schema
        self.capacity = capacity
        self.added = 0
        """Samples ever added, which is the next one's number."""
        self._stored: deque[Stored] = deque()
        self._ids: set[str] = set()

    def __len__(self) -> int:
        return len(self._stored)

    def __contains__(self, sample_id: str) -> bool:
        return sample_id in self._ids

    def add(self, sample_id: str, sample: S) -> None:
        """Keep a sample whose id is not in the ring yet."""
        self._append(Stored(self.added, sample_id, self.schema.dump_json(sample)))
        self.added += 1

    def since(self, number: int = 0) -> list[Stored]:
        """The samples still held whose number is at least `number`."""
        newest = islice(reversed(self._stored), max(self.added - number, 0))
        return [stored for stored in newest if stored.number >= number][::-1]

    def payloads(self, since: int = 0) -> list[bytes]:
        """JSON for `schema.validate_json`, oldest first."""
        return [stored.payload for stored in self.since(since)]

    def restore(self, samples: Iterable[Stored], added: int) -> None:
        """Fill a new ring. Samples numbered from `added` are dropped: their input comes again."""
        by_number = {stored.number: stored for stored in samples if stored.number < added}
        for number in sorted(by_number):
            if by_number[number].id not in self._ids:
                self._append(by_number[number])
        self.added = added

    def _append(self, stored: Stored) -> None:
        if len(self._stored) == self.capacity:
            self._ids.discard(self._stored.popleft().id)
        self._stored.append(stored)
        self._ids.add(stored.id)

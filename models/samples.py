"""A bounded store of labelled samples that also remembers which ids it has counted."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Generic, NamedTuple, TypeVar

from cramjam import DecompressionError, zstd
from pydantic import TypeAdapter
from pydantic_core import to_json

S = TypeVar("S")

BLOCK_SAMPLES = 64
BLOCK_BYTES = 200_000
"""A block ends with the sample that takes it past this. With the largest, it fits in a record."""
_IDS = TypeAdapter(list[str])
_DIGEST_BYTES = 8


class Stored(NamedTuple):
    """A sample as JSON, with its place in the order of arrival."""

    number: int
    id: str
    payload: bytes


class Block(NamedTuple):
    """Samples with consecutive numbers, compressed. Methods raise ValueError if it is damaged."""

    first: int
    size: int
    packed_ids: bytes
    packed_payloads: bytes

    @classmethod
    def of(cls, first: int, ids: Sequence[str], payloads: Sequence[bytes]) -> "Block":
        """Compact JSON has no line break, so one separates the payloads."""
        packed = (bytes(zstd.compress(text, 1)) for text in (to_json(ids), b"\n".join(payloads)))
        return cls(first, len(ids), *packed)

    def ids(self) -> list[str]:
        """Oldest first."""
        return _IDS.validate_json(_unpacked(self.packed_ids))

    def payloads(self) -> list[bytes]:
        """Oldest first."""
        return _unpacked(self.packed_payloads).split(b"\n")


@dataclass(frozen=True)
class Packed:
    """Payloads that stay compressed until they are iterated over, as in the fitting process."""

    blocks: Sequence[Block]
    tail: Sequence[bytes]
    skip: int

    def __len__(self) -> int:
        return sum(block.size for block in self.blocks) + len(self.tail) - self.skip

    def __iter__(self) -> Iterator[bytes]:
        sealed = chain.from_iterable(map(Block.payloads, self.blocks))
        return islice(chain(sealed, self.tail), self.skip, None)


class SampleRing(Generic[S]):
    """The latest `capacity` samples, oldest first.

    All but the newest few are kept in compressed blocks, which go to the samples topic and come
    back from it as they are. A ring that was saved with more room opens whole, and then shrinks.
    """

    def __init__(self, schema: TypeAdapter[S], capacity: int) -> None:
        self.schema = schema
        self.capacity = capacity
        self.added = 0
        """Samples ever added, which is the next one's number."""
        self._dump = schema.serializer.to_json
        self._clear()

    def _clear(self) -> None:
        self._blocks: deque[Block] = deque()
        self._tail_ids: list[str] = []
        self._tail: list[bytes] = []
        self._tail_bytes = 0
        # Hashes of 64 bits, laid end to end, take a sixteenth of the memory of a set of ids.
        self._buckets = [b""] * min(self.capacity // 16 + 1, 256)
        self._arrivals = bytearray()
        """Each held sample's bucket, oldest first."""

    def __len__(self) -> int:
        return len(self._arrivals)

    def __contains__(self, sample_id: str) -> bool:
        digest = hash(sample_id).to_bytes(_DIGEST_BYTES, signed=True)
        return self._buckets[digest[0] % len(self._buckets)].find(digest) >= 0

    def add(self, sample_id: str, sample: S) -> None:
        """Keep a sample whose id is not in the ring yet."""
        self._append(sample_id, self._dump(sample))
        self._forget(2)

    def since(self, number: int = 0) -> list[Stored]:
        """The samples still held whose number is at least `number`."""
        packed = self.packed(number)
        ids = islice(chain(*map(Block.ids, packed.blocks), self._tail_ids), packed.skip, None)
        return list(map(Stored, range(self.added - len(packed), self.added), ids, packed))

    def packed(self, since: int = 0) -> Packed:
        """JSON for `schema.validate_json`, oldest first. It costs next to nothing until read."""
        start = min(max(since, self.added - len(self)), self.added)
        blocks = [block for block in self._blocks if block.first + block.size > start]
        first = blocks[0].first if blocks else self.added - len(self._tail)
        return Packed(blocks, self._tail.copy(), start - first)

    def blocks(self, since: int) -> list[Block]:
        """Those that hold a sample numbered `since` or later. The last may not be full yet."""
        blocks = [block for block in self._blocks if block.first + block.size > since]
        if self._tail and self.added > since:
            blocks.append(Block.of(self.added - len(self._tail), self._tail_ids, self._tail))
        return blocks

    def firsts(self) -> set[int]:
        """The number of the first sample of every block."""
        tail = [self.added - len(self._tail)] if self._tail else []
        return {*(block.first for block in self._blocks), *tail}

    def restore(self, samples: Iterable[Stored], added: int) -> None:
        """Fill a new ring with samples in order, as the latest of `added`."""
        kept = list(samples)
        self.added = added - len(kept)
        for _, sample_id, payload in kept:
            self._append(sample_id, payload)

    def refill(self, blocks: Sequence[Block], added: int) -> None:
        """Put saved blocks, which end at sample `added`, before the samples added since then.

        A sample that has come again meanwhile counts once. ValueError if a block is missing.
        """
        ends = [block.first + block.size for block in blocks]
        if (ends or [0]) != [*(block.first for block in blocks[1:]), added]:
            raise ValueError("a block of samples is missing")
        later, sealed = self.since(added), list(blocks)
        self._clear()
        if sealed and sealed[-1].size < BLOCK_SAMPLES:
            payloads = sealed[-1].payloads()
            if (size := sum(map(len, payloads))) < BLOCK_BYTES:
                self._tail_ids, self._tail, self._tail_bytes = sealed.pop().ids(), payloads, size
        self._blocks, self.added = deque(sealed), added
        for sample_id in chain(*map(Block.ids, sealed), self._tail_ids):
            self._remember(sample_id)
        # The first block may begin with samples that had expired.
        if blocks and len(self) - blocks[0].size < self.capacity:
            self._forget(blocks[0].size)
        for _, sample_id, payload in later:
            if sample_id not in self:
                self._append(sample_id, payload)
                self._forget(1)

    def _append(self, sample_id: str, payload: bytes) -> None:
        self._remember(sample_id)
        self._tail_ids.append(sample_id)
        self._tail.append(payload)
        self.added += 1
        self._tail_bytes += len(payload)
        if len(self._tail) == BLOCK_SAMPLES or self._tail_bytes >= BLOCK_BYTES:
            self._blocks.append(Block.of(self.added - len(self._tail), self._tail_ids, self._tail))
            self._tail_ids, self._tail, self._tail_bytes = [], [], 0

    def _remember(self, sample_id: str) -> None:
        buckets, arrivals = self._buckets, self._arrivals
        digest = hash(sample_id).to_bytes(_DIGEST_BYTES, signed=True)
        bucket = digest[0] % len(buckets)
        buckets[bucket] += digest
        arrivals.append(bucket)

    def _forget(self, most: int) -> None:
        """The oldest samples, as far as there are too many."""
        buckets, arrivals = self._buckets, self._arrivals
        for _ in range(min(len(arrivals) - self.capacity, most)):
            buckets[arrivals[0]] = buckets[arrivals[0]][_DIGEST_BYTES:]
            del arrivals[0]
        blocks, oldest = self._blocks, self.added - len(self)
        while blocks and blocks[0].first + blocks[0].size <= oldest:
            blocks.popleft()


def _unpacked(packed: bytes) -> bytes:
    try:
        return bytes(zstd.decompress(packed))
    except DecompressionError as error:
        raise ValueError(f"a block of samples is damaged: {error}") from None

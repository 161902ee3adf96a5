"""The state, sample and history topics. Formats 2 and 3 differ only in a learner's own parts.

A key is a JSON array. A value is the format version (2 bytes), the CRC-32 of the rest (4 bytes),
a line of JSON, and a body.
"""

import struct
from typing import Literal, NamedTuple, TypeVar
from zlib import crc32

from cramjam import DecompressionError, zstd
from pydantic import NonNegativeInt, TypeAdapter, ValidationError
from pydantic_core import to_json
from typing_extensions import TypedDict

from semiblind.contracts.metrics import Phase

FORMAT_VERSION = 3
COUNTERS = "counters"
HISTORY = "history"
POSITION_KEY = b'["position"]'
COMMANDS_KEY = b'["commands"]'

_HEADER = struct.Struct(">HI")

H = TypeVar("H")

Store = Literal["state", "samples", "history"]
Offsets = dict[str, NonNegativeInt]
"""By a checksum of the topic's name and id, so that they do not apply to a new topic."""


class Record(NamedTuple):
    """A write to one of an app's compacted topics. A null value deletes the key."""

    store: Store
    key: bytes
    value: bytes | None


class StateKey(NamedTuple):
    """A key on the state topic."""

    scope: str
    epoch: NonNegativeInt
    """Always 0. It lets a worker of format 1 see that it must leave the scope alone."""
    part: str
    """`counters`, `history`, or `model/` and a model's name."""


class SampleKey(NamedTuple):
    """The key of a block of samples. Its body is the ids, then the payloads."""

    scope: str
    ring: str
    first: NonNegativeInt


class Summary(TypedDict):
    """What `semiblind model list` shows."""

    saved_at: float
    phase: Phase
    model_version: int
    source: str
    samples: int
    accuracy: float | None
    pinned: bool


class Manifest(Summary):
    """The line of a `counters` record, whose body is the learner's own."""

    rings: dict[str, tuple[NonNegativeInt, NonNegativeInt]]
    """The number of the first block's first sample, and the samples ever added."""
    models: list[str]
    learned_to: Offsets
    """This state has seen all the scope's input before these offsets, and none after."""


class Position(NamedTuple):
    """Where a partition stands in one input topic."""

    handled_to: NonNegativeInt
    saved_to: NonNegativeInt
    """Every scope's saved state has seen the input before this offset."""


STATE_KEY = TypeAdapter(StateKey)
SAMPLE_KEY = TypeAdapter(SampleKey)
MANIFEST = TypeAdapter(Manifest)
POSITIONS = TypeAdapter(dict[str, Position])
"""Keyed like `Offsets`."""
COMMAND_IDS = TypeAdapter(list[str])
BLOCK_LINE = TypeAdapter(tuple[NonNegativeInt, NonNegativeInt])
"""The samples in the block, and the bytes of their ids."""
NO_LINE: TypeAdapter[None] = TypeAdapter(None)


def state_key(scope: str, part: str) -> bytes:
    """The key of one part of a scope's state."""
    return to_json(StateKey(scope, 0, part))


def history_key(scope: str, version: int) -> bytes:
    """The key of an earlier model."""
    return to_json([scope, version])


def seal(line: object, body: bytes = b"") -> bytes:
    """A record's value."""
    content = to_json(line) + b"\n" + body
    return _HEADER.pack(FORMAT_VERSION, crc32(content)) + content


def version_of(key: bytes, value: bytes) -> int:
    """ValueError unless the value is whole, and of a format that this release reads."""
    version = 0
    if len(value) < _HEADER.size:
        fault = "is damaged: it is too short"
    else:
        version, checksum = _HEADER.unpack_from(value)
        if checksum != crc32(memoryview(value)[_HEADER.size :]):
            fault = "is damaged: its checksum is wrong"
        elif 1 <= version <= FORMAT_VERSION:
            return int(version)
        else:
            fault = f"has format version {version}, and this release reads up to {FORMAT_VERSION}"
    raise ValueError(f"record {key.decode()} {fault}")


def unseal(value: bytes, schema: TypeAdapter[H]) -> tuple[H, bytes]:
    """The line and the body of a value that has passed `version_of`."""
    end = value.find(b"\n", _HEADER.size)
    try:
        return schema.validate_json(value[_HEADER.size : end]), value[end + 1 :]
    except ValidationError as error:
        raise ValueError(f"a record's first line is damaged: {error.errors()[0]['msg']}") from None


def squeeze(body: bytes, level: int = 3) -> bytes:
    """As a zstd frame."""
    return bytes(zstd.compress(body, level))


def unsqueeze(body: bytes) -> bytes:
    """ValueError if `squeeze` did not write this."""
    try:
        return bytes(zstd.decompress(body))
    except DecompressionError as error:
        raise ValueError(f"a record's body is damaged: {error}") from None

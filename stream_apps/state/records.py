"""Format version 1 of the state and sample topics.

A key is a JSON array. A value is the format version (2 bytes), the CRC-32 of the rest (4 bytes),
a line of JSON, and a body.
"""

import struct
from typing import NamedTuple, TypeVar
from zlib import crc32

from pydantic import NonNegativeInt, PositiveInt, TypeAdapter, ValidationError
from pydantic_core import to_json
from typing_extensions import TypedDict

from semiblind.contracts.metrics import Phase

FORMAT_VERSION = 1
PROGRESS = "progress"

_HEADER = struct.Struct(">HI")

H = TypeVar("H")


class StateKey(NamedTuple):
    """Each owner of a scope writes under its own epoch, and the highest epoch counts."""

    scope: str
    epoch: NonNegativeInt
    part: str
    """`progress`, or a model's name and slot, such as `model.0`. The body is an npz file."""


class SampleKey(NamedTuple):
    """The value's line is the sample's number and id, and its body the sample."""

    scope: str
    ring: str
    slot: NonNegativeInt


class Manifest(TypedDict):
    """The line of a `progress` record, whose body is the learner's own. It is written last."""

    saved_at: float
    phase: Phase
    model_version: int
    source: str
    samples: int
    accuracy: float | None
    rings: dict[str, tuple[NonNegativeInt, PositiveInt]]
    """Samples ever added, and capacity."""
    models: dict[str, str]
    """The part that holds each."""


STATE_KEY = TypeAdapter(StateKey)
SAMPLE_KEY = TypeAdapter(SampleKey)
MANIFEST = TypeAdapter(Manifest)
SAMPLE_LINE = TypeAdapter(tuple[NonNegativeInt, str])
NO_LINE: TypeAdapter[None] = TypeAdapter(None)


def seal(line: object, body: bytes) -> bytes:
    """A record's value."""
    content = to_json(line) + b"\n" + body
    return _HEADER.pack(FORMAT_VERSION, crc32(content)) + content


def check(value: bytes) -> None:
    """ValueError unless the value is whole and of this format."""
    if len(value) < _HEADER.size:
        raise ValueError("is damaged: it is too short")
    version, checksum = _HEADER.unpack_from(value)
    if checksum != crc32(value[_HEADER.size :]):
        raise ValueError("is damaged: its checksum is wrong")
    if version != FORMAT_VERSION:
        raise ValueError(f"has format version {version}, and this release reads {FORMAT_VERSION}")


def unseal(value: bytes, schema: TypeAdapter[H]) -> tuple[H, bytes]:
    """The line and the body of a value that has passed `check`."""
    line, _, body = value[_HEADER.size :].partition(b"\n")
    try:
        return schema.validate_json(line), body
    except ValidationError as error:
        raise ValueError(f"a record's first line is damaged: {error.errors()[0]['msg']}") from None

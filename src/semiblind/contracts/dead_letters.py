"""Records that could not be used."""

from typing import NotRequired

from pydantic import TypeAdapter, with_config
from typing_extensions import TypedDict

from semiblind.contracts.fields import MESSAGE, UnixSeconds


@with_config(MESSAGE)
class DeadLetter(TypedDict):
    """The bytes that could not be used, where they stand, and why."""

    time: UnixSeconds
    topic: str
    partition: int
    offset: int
    reason: str
    key: NotRequired[str | None]
    """The record's key as text, up to 200 characters."""
    value: str | None
    """The bytes as text, for reading; null for a null value."""
    value_base64: str | None
    """The bytes exactly."""
    size_bytes: int
    truncated: bool
    """True if only the start is repeated here. The whole record stands at its offset."""


DEAD_LETTER = TypeAdapter(DeadLetter)

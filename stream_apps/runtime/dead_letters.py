"""Says why a record could not be used."""

from base64 import b64encode

from pydantic import ValidationError

from semiblind.contracts.dead_letters import DeadLetter
from semiblind.contracts.limits import MAX_MESSAGE_BYTES
from semiblind.stream_apps.runtime.faust_internals import Record

_MAX_REPEATED_BYTES = 64 * 1024
"""As escaped text and as base64 together, this is at most half of Kafka's usual limit."""
_MAX_REASON_CHARS = 1000


def dead_letter(topic: str, partition: int, record: Record, reason: str, now: float) -> DeadLetter:
    """The letter for a record."""
    size = len(record.value or b"")
    start = None if record.value is None else record.value[:_MAX_REPEATED_BYTES]
    return {
        "time": now,
        "topic": topic,
        "partition": partition,
        "offset": record.offset,
        "reason": reason[:_MAX_REASON_CHARS],
        "value": None if start is None else start.decode(errors="replace"),
        "value_base64": None if start is None else b64encode(start).decode(),
        "size_bytes": size,
        "truncated": size > _MAX_REPEATED_BYTES,
    }


def unreadable(value: bytes | None) -> str:
    """The reason for a value that is null or too long."""
    if value is None:
        return "the value is null; expected a JSON object"
    return f"the value has {len(value):,} bytes; the limit is {MAX_MESSAGE_BYTES:,}"


def invalid(error: ValidationError) -> str:
    """The first few faults, each with its field."""
    faults = []
    for fault in error.errors(include_url=False, include_input=False, include_context=False)[:3]:
        where, what = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
        faults.append(f"{where}: {what}" if where else what)
    more = error.error_count() - len(faults)
    return "; ".join(faults) + (f"; and {more} more" if more else "")

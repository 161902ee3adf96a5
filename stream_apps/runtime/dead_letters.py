"""Says why a record could not be used."""

from base64 import b64encode

from confluent_kafka import Message

from semiblind.contracts.dead_letters import DeadLetter
from semiblind.contracts.limits import MAX_ID_CHARS

_MAX_REPEATED_BYTES = 64 * 1024
"""As escaped text and as base64 together, this is at most half of Kafka's usual limit."""
_MAX_REASON_CHARS = 1000


def dead_letter(record: Message, reason: str, now: float) -> DeadLetter:
    """The letter for a record."""
    key, value, size = record.key(), record.value(), len(record)
    start = None if value is None else value[:_MAX_REPEATED_BYTES]
    return {
        "time": now,
        "topic": record.topic() or "",
        "partition": record.partition() or 0,
        "offset": record.offset() or 0,
        "reason": reason[:_MAX_REASON_CHARS],
        "key": None if key is None else key.decode(errors="replace")[:MAX_ID_CHARS],
        "value": None if start is None else start.decode(errors="replace"),
        "value_base64": None if start is None else b64encode(start).decode(),
        "size_bytes": size,
        "truncated": size > _MAX_REPEATED_BYTES,
    }

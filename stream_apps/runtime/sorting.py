"""Validates records and sorts them by scope."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, cast

from confluent_kafka import Message
from pydantic import ValidationError

from semiblind.contracts.faults import explain
from semiblind.contracts.limits import MAX_MESSAGE_BYTES
from semiblind.contracts.topics import Channel, Contract
from semiblind.kafka.settings import KafkaSettings

Refuse = Callable[[Message, str], None]

_BATCH_RECORDS = 512
"""Their messages and answers fit the processor's cache."""


class Batch(NamedTuple):
    """One scope's valid records, in order, and their messages."""

    scope: str
    records: list[Message]
    messages: list[Any]
    size_bytes: int


def channels(kafka: KafkaSettings, app: Contract) -> dict[str, Channel]:
    """Those that a learner gets, by their topics' full names."""
    return {kafka.topic(each.topic): each for each in (app.questions, app.feedback) if each}


def by_scope(records: Sequence[Message], channel: Channel, refuse: Refuse) -> Iterator[Batch]:
    """A key usually names a scope, so records are validated a key at a time, as they are needed."""
    by_key: dict[bytes | None, list[Message]] = defaultdict(list)
    for key, record in zip(map(Message.key, records), records, strict=True):
        by_key[key].append(record)
    strays: list[Message] = []
    for key, keyed in by_key.items():
        for start in range(0, len(keyed), _BATCH_RECORDS):
            batch = _of_one_scope(keyed[start : start + _BATCH_RECORDS], channel, key)
            if batch is None:
                strays += keyed[start:]
                break
            yield batch
    strays.sort(key=lambda record: record.offset() or 0)
    yield from _one_by_one(strays, channel, refuse)


def _of_one_scope(records: list[Message], channel: Channel, key: bytes | None) -> Batch | None:
    """The usual case, with no Python code run for each record."""
    sizes = list(map(len, records))
    if key is None or min(sizes) == 0 or max(sizes) > MAX_MESSAGE_BYTES:
        return None
    values = cast("Iterator[bytes]", map(Message.value, records))
    try:
        messages = list(map(channel.schema.validator.validate_json, values))
    except ValidationError:
        return None
    name, *others = set(map(channel.key_of, messages))
    return None if others or name.encode() != key else Batch(name, records, messages, sum(sizes))


def _one_by_one(records: Sequence[Message], channel: Channel, refuse: Refuse) -> Iterator[Batch]:
    validate = channel.schema.validator.validate_json
    found: dict[str, tuple[list[Message], list[Any]]] = defaultdict(lambda: ([], []))
    for record in records:
        value = record.value()
        if value is None:
            refuse(record, "the value is null; expected a JSON object")
        elif len(value) > MAX_MESSAGE_BYTES:
            refuse(
                record, f"the value has {len(value):,} bytes; the limit is {MAX_MESSAGE_BYTES:,}"
            )
        else:
            try:
                message = validate(value)
            except ValidationError as error:
                refuse(record, explain(error))
                continue
            own, messages = found[channel.key_of(message)]
            own.append(record)
            messages.append(message)
    for name, (own, messages) in found.items():
        yield Batch(name, own, messages, sum(map(len, own)))

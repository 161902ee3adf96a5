"""The public topics as an AsyncAPI 3 document and JSON Schemas, made from the message types."""

import json
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any, Literal, NamedTuple

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from semiblind.contracts.dead_letters import DEAD_LETTER
from semiblind.contracts.limits import MAX_MESSAGE_BYTES
from semiblind.contracts.metrics import Event
from semiblind.contracts.topics import DEAD_LETTERS, METRICS, Channel, Contract

Json = dict[str, Any]
Messages = dict[str, TypeAdapter[Any]]


class Deployment(NamedTuple):
    """What a document says of where the topics are. It holds no login."""

    servers: Sequence[str]
    topic_prefix: str
    uses_tls: bool


class _Topic(NamedTuple):
    action: Literal["receive", "send"]
    """As the workers see it."""
    key: str
    messages: Messages
    description: str
    reply: str | None = None
    repeats_id: bool = False


class _Generator(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        # Code generators would make a class of every titled field.
        return False

    def dict_schema(self, schema: core_schema.DictSchema) -> JsonSchemaValue:
        generated = super().dict_schema(schema)
        # pydantic refuses a key that misses the pattern, but its schema would allow one.
        if "patternProperties" in generated:
            generated["additionalProperties"] = False
        return generated


def messages(contracts: Sequence[Contract]) -> Messages:
    """Every public message, by name."""
    topics = _topics(contracts).values()
    return {name: schema for topic in topics for name, schema in topic.messages.items()}


def json_schema(message: TypeAdapter[Any]) -> Json:
    """A schema that stands alone."""
    schema = message.json_schema(schema_generator=_Generator)
    return {"$schema": _Generator.schema_dialect, **schema}


def asyncapi(contracts: Sequence[Contract], kafka: Deployment) -> Json:
    """The document for a deployment's brokers and topic prefix."""
    topics = _topics(contracts)
    payloads, schemas = TypeAdapter.json_schemas(
        [(name, "validation", adapter) for name, adapter in messages(contracts).items()],
        ref_template="#/components/schemas/{model}",
        schema_generator=_Generator,
    )
    protocol = "kafka-secure" if kafka.uses_tls else "kafka"
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "semiblind",
            "version": version("semiblind"),
            "description": (
                "5G band and beam decisions from few measurements. Operations are named as the "
                "workers see them. Delivery is at least once, and an answer repeats its input's "
                "id. Unknown fields are ignored, and a record may have up to "
                f"{MAX_MESSAGE_BYTES} bytes."
            ),
        },
        "defaultContentType": "application/json",
        "servers": {
            f"broker-{number}": {"host": server, "protocol": protocol}
            for number, server in enumerate(kafka.servers, 1)
        },
        "channels": {
            name: {
                "address": kafka.topic_prefix + name,
                "description": channel.description,
                "messages": {m: {"$ref": f"#/components/messages/{m}"} for m in channel.messages},
            }
            for name, channel in topics.items()
        },
        "operations": {
            f"{channel.action}.{name}": _operation(name, channel)
            for name, channel in topics.items()
        },
        "components": {
            "messages": {
                name: _message(name, channel, payloads[name, "validation"])
                for channel in topics.values()
                for name in channel.messages
            },
            "schemas": schemas["$defs"],
        },
    }


def as_text(document: Json) -> str:
    """A document as it is printed and stored."""
    return json.dumps(document, indent=2) + "\n"


def files(contracts: Sequence[Contract], kafka: Deployment) -> dict[str, str]:
    """Every document, by file name."""
    schemas = {
        f"{name}.schema.json": as_text(json_schema(each))
        for name, each in messages(contracts).items()
    }
    return {"asyncapi.json": as_text(asyncapi(contracts, kafka)), **schemas}


def _topics(contracts: Sequence[Contract]) -> dict[str, _Topic]:
    topics: dict[str, _Topic] = {}

    def add(action: Literal["receive", "send"], channel: Channel, **more: Any) -> None:
        named = {channel.message: channel.schema}
        topics[channel.topic] = _Topic(action, channel.key, named, channel.description, **more)

    for app in contracts:
        add("receive", app.questions, reply=app.answers.topic, repeats_id=True)
        add("send", app.answers, repeats_id=True)
        if app.feedback:
            add("receive", app.feedback)
    metrics: Messages = {app.snapshot_name: TypeAdapter(app.snapshot) for app in contracts}
    topics[METRICS] = _Topic(
        "send",
        "The app and the scope.",
        metrics | {"event": TypeAdapter(Event)},
        "Snapshots of each cluster and site, and life-cycle events.",
    )
    topics[DEAD_LETTERS] = _Topic(
        "send",
        "The source topic.",
        {"dead-letter": DEAD_LETTER},
        "Records that could not be used, and why.",
    )
    return topics


def _operation(name: str, channel: _Topic) -> Json:
    operation: Json = {"action": channel.action, "channel": {"$ref": f"#/channels/{name}"}}
    if channel.reply:
        operation["reply"] = {"channel": {"$ref": f"#/channels/{channel.reply}"}}
    return operation


def _message(name: str, channel: _Topic, payload: Json) -> Json:
    message = {
        "name": name,
        "payload": payload,
        "bindings": {"kafka": {"key": {"type": "string", "description": channel.key}}},
    }
    if channel.repeats_id:
        message["correlationId"] = {"location": "$message.payload#/id"}
    return message

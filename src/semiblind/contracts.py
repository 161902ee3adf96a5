"""The public topics as an AsyncAPI 3 document and JSON Schemas, made from the message types."""

import json
from importlib.metadata import version
from typing import Any, Literal, NamedTuple

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from semiblind.kafka.settings import KafkaSettings
from semiblind.kafka.topics import DEAD_LETTERS, METRICS, TOPICS
from semiblind.limits import MAX_MESSAGE_BYTES
from semiblind.messages.beams import CANDIDATES, FEEDBACK, REQUEST
from semiblind.messages.dead_letters import DEAD_LETTER
from semiblind.messages.decoupling import DECISION, REPORT
from semiblind.messages.metrics import BeamSnapshot, DecouplingSnapshot, Event

Json = dict[str, Any]

MESSAGES: dict[str, TypeAdapter[Any]] = {
    "report": REPORT,
    "decision": DECISION,
    "request": REQUEST,
    "candidates": CANDIDATES,
    "feedback": FEEDBACK,
    "decoupling-snapshot": TypeAdapter(DecouplingSnapshot),
    "beam-snapshot": TypeAdapter(BeamSnapshot),
    "event": TypeAdapter(Event),
    "dead-letter": DEAD_LETTER,
}


class _Channel(NamedTuple):
    action: Literal["receive", "send"]
    """As the workers see it."""
    key: str
    messages: list[str]
    description: str
    reply: str | None = None


_DECOUPLING, _BEAMS = TOPICS["decoupling"], TOPICS["beams"]
_CHANNELS = {
    _DECOUPLING.questions: _Channel(
        "receive",
        "The cluster.",
        ["report"],
        "What UEs measured. Every list in a report has one value for each AP.",
        _DECOUPLING.answers,
    ),
    _DECOUPLING.answers: _Channel("send", "The UE.", ["decision"], "A decision for each report."),
    _BEAMS.questions: _Channel(
        "receive", "The site.", ["request"], "Requests for hand-over candidates.", _BEAMS.answers
    ),
    _BEAMS.answers: _Channel("send", "The UE.", ["candidates"], "An answer for each request."),
    str(_BEAMS.feedback): _Channel(
        "receive",
        "The request's site.",
        ["feedback"],
        "What UEs then measured. The request and the candidates have the same id and site.",
    ),
    METRICS: _Channel(
        "send",
        "The app and the scope.",
        ["decoupling-snapshot", "beam-snapshot", "event"],
        "A snapshot each second for each cluster and site, and life-cycle events.",
    ),
    DEAD_LETTERS: _Channel(
        "send", "The source topic.", ["dead-letter"], "Records that could not be used, and why."
    ),
}
_REPEATING_ID = {"report", "decision", "request", "candidates"}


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


def json_schema(message: str) -> Json:
    """A schema that stands alone, for one of MESSAGES."""
    schema = MESSAGES[message].json_schema(schema_generator=_Generator)
    return {"$schema": _Generator.schema_dialect, **schema}


def asyncapi(kafka: KafkaSettings) -> Json:
    """The document for a deployment's brokers and topic prefix. It holds no login."""
    payloads, schemas = TypeAdapter.json_schemas(
        [(name, "validation", adapter) for name, adapter in MESSAGES.items()],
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
                "address": kafka.topic(name),
                "description": channel.description,
                "messages": {m: {"$ref": f"#/components/messages/{m}"} for m in channel.messages},
            }
            for name, channel in _CHANNELS.items()
        },
        "operations": {
            f"{channel.action}.{name}": _operation(name, channel)
            for name, channel in _CHANNELS.items()
        },
        "components": {
            "messages": {
                name: _message(name, channel.key, payloads[name, "validation"])
                for channel in _CHANNELS.values()
                for name in channel.messages
            },
            "schemas": schemas["$defs"],
        },
    }


def as_text(document: Json) -> str:
    """A document as it is printed and stored."""
    return json.dumps(document, indent=2) + "\n"


def files(kafka: KafkaSettings) -> dict[str, str]:
    """Every document, by file name."""
    schemas = {f"{name}.schema.json": as_text(json_schema(name)) for name in MESSAGES}
    return {"asyncapi.json": as_text(asyncapi(kafka)), **schemas}


def _operation(name: str, channel: _Channel) -> Json:
    operation: Json = {"action": channel.action, "channel": {"$ref": f"#/channels/{name}"}}
    if channel.reply:
        operation["reply"] = {"channel": {"$ref": f"#/channels/{channel.reply}"}}
    return operation


def _message(name: str, key: str, payload: Json) -> Json:
    message = {
        "name": name,
        "payload": payload,
        "bindings": {"kafka": {"key": {"type": "string", "description": key}}},
    }
    if name in _REPEATING_ID:
        message["correlationId"] = {"location": "$message.payload#/id"}
    return message

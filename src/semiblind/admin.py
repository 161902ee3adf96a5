"""What `semiblind model` does: read the state topic, and send commands to a scope's owner."""

import time
import uuid
from contextlib import suppress

from pydantic import ValidationError
from pydantic_core import to_json

from semiblind.apps import APPS, CONTRACTS, METRIC
from semiblind.contracts.commands import COMMAND, Action
from semiblind.contracts.fields import AppName
from semiblind.contracts.metrics import Event
from semiblind.contracts.topics import METRICS
from semiblind.errors import UserError
from semiblind.kafka.connection import PATIENCE_S, connect
from semiblind.kafka.reader import Reader
from semiblind.kafka.settings import KafkaSettings
from semiblind.kafka.writer import Writer
from semiblind.stream_apps.state.loading import SavedScope, load


def started_apps(kafka: KafkaSettings) -> list[AppName]:
    """Those that have topics under this prefix."""
    topics = connect(kafka, PATIENCE_S)[1].topics
    return [each.name for each in CONTRACTS if kafka.topic(each.state) in topics]


def saved_scopes(kafka: KafkaSettings, app: AppName) -> list[SavedScope]:
    """By name, as of their last checkpoints and without their samples."""
    _require(kafka, app)
    with Reader(kafka) as reader:
        scopes = load(reader.read_all(kafka.topic(APPS[app].contract.state))).scopes
    return sorted(scopes, key=lambda scope: scope.name)


def saved_model(kafka: KafkaSettings, app: AppName, scope: str) -> bytes:
    """The model in force, as an npz file."""
    saved = next((each for each in saved_scopes(kafka, app) if each.name == scope), None)
    if saved is None:
        raise UserError(f"{app} has no scope {scope!r}; `semiblind model list` shows them")
    try:
        model_file = saved.model_file("model")
    except ValueError as error:
        raise UserError(f"the saved state of {scope!r} cannot be used: {error}") from None
    if model_file is None:
        raise UserError(f"{scope!r} has no model yet")
    return model_file


def command(
    kafka: KafkaSettings, app: AppName, scope: str, action: Action, body: bytes, timeout_s: float
) -> Event:
    """Returns once the owner has acted and saved the result."""
    command_id = uuid.uuid4().hex
    try:
        line = to_json(
            COMMAND.validate_python({"id": command_id, "scope": scope, "action": action})
        )
    except ValidationError as error:
        raise UserError(f"the scope's name is unusable: {error.errors()[0]['msg']}") from None
    _require(kafka, app)
    with Reader(kafka) as reader:
        reader.follow([kafka.topic(METRICS)])
        writer = Writer(kafka)
        writer.send(kafka.topic(APPS[app].contract.commands), scope, line + b"\n" + body)
        writer.confirm(timeout_s)
        deadline = time.monotonic() + timeout_s
        while time.monotonic() < deadline:
            for message in reader.poll(0.2):
                if event := _reply(message.value() or b"", command_id):
                    if event["event"] == "command_refused":
                        raise UserError(str(event["detail"]["reason"]))
                    return event
    raise UserError(
        f"no {app} worker acted in {timeout_s:g} s. The command stays queued, and the next worker "
        "to start will carry it out"
    )


def _reply(value: bytes, command_id: str) -> Event | None:
    if command_id.encode() in value:
        with suppress(ValidationError):
            metric = METRIC.validate_json(value)
            return metric if metric["kind"] == "event" else None
    return None


def _require(kafka: KafkaSettings, app: AppName) -> None:
    if app not in started_apps(kafka):
        state = kafka.topic(APPS[app].contract.state)
        raise UserError(
            f"there is no topic {state}; has `semiblind run {app}` ever "
            "run here, with this --topic-prefix?"
        )

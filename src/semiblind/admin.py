"""What `semiblind model` does: read the state topic, and send commands to a scope's owner."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import Any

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
from semiblind.kafka.topics import exists, home_partition
from semiblind.kafka.writer import Writer
from semiblind.stream_apps.state.loading import SavedScope, keep_latest, load_scopes
from semiblind.stream_apps.state.npz import pack_model, unseal_model
from semiblind.stream_apps.state.records import Summary, history_key, version_of

_REPLY_S = 2.0
"""For the reply to a command that a worker took up at the last moment."""


def summaries(kafka: KafkaSettings, app: AppName | None) -> list[dict[str, Any]]:
    """Each scope as last saved, or its `error`. By default for all apps that have topics."""
    started = connect(kafka, PATIENCE_S)[1].topics
    rows: list[dict[str, Any]] = []
    for name in [app] if app else [c.name for c in CONTRACTS if kafka.topic(c.state) in started]:
        with _reader(kafka, name) as reader:
            scopes = dict(_scopes(reader, kafka, name))
        for scope in sorted(scopes):
            try:
                if manifest := dict(scopes[scope].manifest() or {}):
                    summary = {key: manifest[key] for key in Summary.__annotations__}
                    rows.append({"app": name, "scope": scope, **summary})
            except ValueError as error:
                rows.append({"app": name, "scope": scope, "error": str(error)})
    return rows


def scopes_with_models(kafka: KafkaSettings, app: AppName) -> set[str]:
    """A damaged scope may have one too."""
    if not exists(connect(kafka, PATIENCE_S)[0], kafka.topic(APPS[app].contract.state)):
        return set()
    return {row["scope"] for row in summaries(kafka, app) if row.get("model_version", True)}


def saved_model(
    kafka: KafkaSettings, app: AppName, scope: str, version: int | None = None
) -> bytes:
    """As an npz file. By default the one in force."""
    with _saved_scope(kafka, app, scope) as (saved, reader):
        current = saved.history().current
        if version is not None and not (current and current.version == version):
            return _earlier_model(reader, kafka, app, saved, version)
        model_file = saved.model_file("model")
    if model_file is None:
        raise UserError(f"{scope!r} has no model yet")
    return model_file


def model_history(kafka: KafkaSettings, app: AppName, scope: str) -> list[dict[str, Any]]:
    """The model in force and those that are kept, newest first."""
    with _saved_scope(kafka, app, scope) as (saved, _):
        history, manifest = saved.history(), saved.manifest()
    if history.current is None or manifest is None:
        return []
    current = asdict(history.current) | {"in_force": True, "pinned": manifest["pinned"]}
    kept = [asdict(each) | {"in_force": False, "pinned": False} for each in history.earlier]
    return [current, *reversed(kept)]


def earlier_model(
    kafka: KafkaSettings, app: AppName, scope: str, version: int | None
) -> tuple[int, bytes]:
    """A kept model's version and npz file. By default the one before that in force."""
    with _saved_scope(kafka, app, scope) as (saved, reader):
        if version is None:
            if (previous := saved.history().previous()) is None:
                raise UserError(f"no earlier model of {scope!r} is kept")
            version = previous.version
        return version, _earlier_model(reader, kafka, app, saved, version)


def command(
    kafka: KafkaSettings,
    app: AppName,
    scope: str,
    action: Action,
    body: bytes,
    timeout_s: float,
    **options: object,
) -> Event:
    """Returns once the owner has acted and saved the result."""
    command_id = uuid.uuid4().hex
    fields = {"id": command_id, "scope": scope, "action": action, "timeout_s": timeout_s}
    try:
        line = to_json(COMMAND.validate_python(fields | options))
    except ValidationError as error:
        raise UserError(f"the scope's name is unusable: {error.errors()[0]['msg']}") from None
    with _reader(kafka, app) as reader:
        reader.follow([kafka.topic(METRICS)])
        writer = Writer(kafka)
        writer.send(kafka.topic(APPS[app].contract.commands), scope, line + b"\n" + body)
        deadline = time.monotonic() + timeout_s + _REPLY_S
        writer.confirm(timeout_s)
        while time.monotonic() < deadline:
            for message in reader.poll(0.2):
                if event := _reply(message.value() or b"", command_id):
                    if event["event"] == "command_refused":
                        raise UserError(str(event["detail"]["reason"]))
                    return event
    raise UserError(f"no {app} worker acted in {timeout_s:g} s, so the command has expired")


def _reply(value: bytes, command_id: str) -> Event | None:
    if command_id.encode() in value:
        with suppress(ValidationError):
            metric = METRIC.validate_json(value)
            return metric if metric["kind"] == "event" else None
    return None


def _scopes(
    reader: Reader, kafka: KafkaSettings, app: AppName, first: str = ""
) -> Iterator[tuple[str, SavedScope]]:
    """Read a partition at a time, starting with the home of the scope `first`."""
    topic = kafka.topic(APPS[app].contract.state)
    numbers = reader.partitions(topic)
    for number in sorted(numbers, key=home_partition(first, len(numbers)).__ne__):
        records = ((each.key(), each.value()) for each in reader.read_all(topic, [number]))
        yield from load_scopes(keep_latest({}, records)).items()


@contextmanager
def _saved_scope(
    kafka: KafkaSettings, app: AppName, scope: str
) -> Iterator[tuple[SavedScope, Reader]]:
    with _reader(kafka, app) as reader:
        # It is not at home if partitions have been added, which is when users need an export.
        found = _scopes(reader, kafka, app, first=scope)
        saved = next((each for name, each in found if name == scope), None)
        if saved is None:
            raise UserError(f"{app} has no scope {scope!r}; `semiblind model list` shows them")
        try:
            yield saved, reader
        except ValueError as error:
            raise UserError(f"the saved state of {scope!r} cannot be used: {error}") from None


def _earlier_model(
    reader: Reader, kafka: KafkaSettings, app: AppName, saved: SavedScope, version: int
) -> bytes:
    kept = [each.version for each in saved.history().earlier]
    if version not in kept:
        listed = ", ".join(map(str, kept)) or "none"
        raise UserError(f"{saved.name!r} keeps no earlier version {version}; it keeps {listed}")
    topic, key = kafka.topic(APPS[app].contract.history), history_key(saved.name, version)
    home = home_partition(saved.name, len(reader.partitions(topic)))
    own = ((key, each.value()) for each in reader.read_all(topic, [home]) if each.key() == key)
    if (value := keep_latest({}, own).get(key)) is None:
        raise UserError(f"version {version} of {saved.name!r} is missing from {topic}")
    version_of(key, value)
    return pack_model(unseal_model(value))


def _reader(kafka: KafkaSettings, app: AppName) -> Reader:
    state = kafka.topic(APPS[app].contract.state)
    if not exists(connect(kafka, PATIENCE_S)[0], state):
        raise UserError(
            f"there is no topic {state}; has `semiblind run {app}` ever "
            "run here, with this --topic-prefix?"
        )
    return Reader(kafka)

"""`semiblind watch`: follow a topic."""

import json
import logging
import time
from collections.abc import Callable, Collection
from contextlib import suppress
from enum import Enum
from operator import itemgetter
from typing import Annotated, Any

import typer

from semiblind.apps import CONTRACTS
from semiblind.cli.options import FromBeginning, OnlyScopes, with_settings
from semiblind.cli.output import printable
from semiblind.contracts.topics import DEAD_LETTERS, METRICS
from semiblind.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

_INPUTS = {
    channel.topic: channel.key_of
    for app in CONTRACTS
    for channel in (app.questions, app.feedback)
    if channel
}


def _scope_of_dead_letter(letter: Any) -> Any:
    """The scope that the refused message names or, if it is too broken for that, its key."""
    for topic, scope_of in _INPUTS.items():
        if letter["topic"].endswith(topic):
            with suppress(ValueError, LookupError, TypeError, RecursionError):
                return scope_of(json.loads(letter["value"]))
    return letter["key"]


_SCOPE_OF: dict[str, Callable[[Any], Any]] = {
    **{app.answers.topic: itemgetter(app.scope) for app in CONTRACTS},
    METRICS: itemgetter("scope"),
    DEAD_LETTERS: _scope_of_dead_letter,
    **_INPUTS,
}
_TOPICS = {topic.rpartition(".")[2]: topic for topic in _SCOPE_OF}
_Topic = Enum("_Topic", {name: name for name in _TOPICS})  # type: ignore[misc]


@with_settings
def watch(
    topic: Annotated[_Topic, typer.Argument()],
    kafka: KafkaSettings,
    scope: OnlyScopes = None,
    from_beginning: FromBeginning = False,
    count: Annotated[int | None, typer.Option(min=1, help="Stop after this many.")] = None,
) -> None:
    """Follow a topic, and print one JSON message on each line."""
    from semiblind.kafka.connection import PATIENCE_S, connect
    from semiblind.kafka.reader import Reader
    from semiblind.kafka.topics import exists

    short_name = _TOPICS[topic.value]
    name, (admin, _) = kafka.topic(short_name), connect(kafka, PATIENCE_S)
    if not exists(admin, name):
        log.warning("there is no topic %s yet; waiting for a worker to create it", name)
        from_beginning = True
        while not exists(admin, name):
            time.sleep(0.5)
    with Reader(kafka) as reader:
        reader.follow([name], since=0 if from_beginning else None)
        while count is None or count > 0:
            values = [message.value() or b"null" for message in reader.poll(0.2)]
            if scope:
                values = [value for value in values if is_about(scope, short_name, value)]
            for value in values[:count]:
                print(printable(value.decode(errors="replace")))
            print(end="", flush=True)
            count = None if count is None else count - len(values)


def is_about(scopes: Collection[str], topic: str, value: bytes) -> bool:
    """Whether a record belongs to one of these clusters or sites."""
    try:
        return _SCOPE_OF[topic](json.loads(value)) in scopes
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return False

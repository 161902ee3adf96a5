"""`semiblind watch`: follow a topic."""

import logging
import time
from typing import Annotated, Literal

import typer

from semiblind.cli.options import with_settings
from semiblind.cli.output import printable
from semiblind.kafka.settings import KafkaSettings

log = logging.getLogger(__name__)

_TOPICS = {"decisions": "decoupling.decisions", "candidates": "beams.candidates"}


@with_settings
def watch(
    topic: Annotated[
        Literal["decisions", "candidates", "metrics", "dead-letters"], typer.Argument()
    ],
    kafka: KafkaSettings,
    from_beginning: Annotated[
        bool, typer.Option("--from-beginning", help="Start with what the topic already holds.")
    ] = False,
    count: Annotated[int | None, typer.Option(min=1, help="Stop after this many.")] = None,
) -> None:
    """Follow a topic, and print one JSON message on each line."""
    from semiblind.kafka.connection import PATIENCE_S, connect
    from semiblind.kafka.reader import Reader

    name = kafka.topic(_TOPICS.get(topic, topic))
    admin, metadata = connect(kafka, PATIENCE_S)
    if name not in metadata.topics:
        log.warning("there is no topic %s yet; waiting for a worker to create it", name)
        from_beginning = True
        while name not in admin.list_topics(timeout=PATIENCE_S).topics:
            time.sleep(0.5)
    with Reader(kafka) as reader:
        reader.follow([name], since=0 if from_beginning else None)
        while count is None or count > 0:
            messages = reader.poll(0.2)[:count]
            for message in messages:
                print(printable((message.value() or b"null").decode(errors="replace")))
            print(end="", flush=True)
            count = None if count is None else count - len(messages)

"""`semiblind schema`."""

from pathlib import Path
from typing import Annotated

import typer

from semiblind.apps import CONTRACTS
from semiblind.cli.options import with_settings
from semiblind.errors import UserError
from semiblind.kafka.settings import KafkaSettings


@with_settings
def schema(
    kafka: KafkaSettings,
    message: Annotated[
        str | None,
        typer.Argument(help="Print this message's JSON Schema instead, such as dead-letter."),
    ] = None,
    out: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write the document and every JSON Schema to a folder."),
    ] = None,
) -> None:
    """Print the AsyncAPI 3 document of the public topics, or a message's JSON Schema."""
    from semiblind.contracts import asyncapi as api

    known = api.messages(CONTRACTS)
    where = api.Deployment(kafka.servers, kafka.topic_prefix, kafka.uses_tls)
    if message is not None and out is not None:
        raise UserError("--out writes every schema; give either it or a message's name")
    if message is not None and message not in known:
        raise UserError(f"there is no message {message!r}; expected one of {', '.join(known)}")
    if out is None:
        document = api.json_schema(known[message]) if message else api.asyncapi(CONTRACTS, where)
        print(api.as_text(document), end="")
        return
    try:
        out.mkdir(parents=True, exist_ok=True)
        for name, text in api.files(CONTRACTS, where).items():
            (out / name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise UserError(f"cannot write to {error.filename}: {error.strerror}") from None

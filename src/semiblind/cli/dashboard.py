"""`semiblind dashboard`."""

import os
import signal
from typing import Annotated

import typer

from semiblind.cli.options import with_settings
from semiblind.kafka.settings import KafkaSettings


@with_settings
def dashboard(
    kafka: KafkaSettings,
    host: Annotated[
        str,
        typer.Option(
            envvar="SEMIBLIND_DASHBOARD_HOST",
            help="Address to listen on. The page has no login: whoever reaches it can read it.",
        ),
    ] = "127.0.0.1",
    port: Annotated[
        int,
        typer.Option(envvar="SEMIBLIND_DASHBOARD_PORT", min=0, max=65535, help="0: any free one."),
    ] = 8050,
    allow_host: Annotated[
        list[str] | None,
        typer.Option(
            envvar="SEMIBLIND_DASHBOARD_ALLOW_HOST",
            metavar="NAME",
            help="A host name under which the page may be opened, beside localhost. Repeatable.",
        ),
    ] = None,
) -> None:
    """Serve a live web page of accuracy, traffic and dead letters."""
    # There is nothing to save, and confluent-kafka loses an exception raised inside its callbacks.
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: os._exit(0))

    from semiblind.dashboard.board import Board
    from semiblind.dashboard.feed import feed
    from semiblind.dashboard.server import serving

    board = Board()
    with serving(board, host, port, allow_host or ()) as address:
        print(f"Dashboard: {address}", flush=True)
        feed(kafka, board)

"""`semiblind demo`: everything at once."""

from contextlib import ExitStack
from typing import Annotated

import typer
from rich.console import Console

from semiblind.cli.options import AsJson, as_variables, variable_name, with_settings
from semiblind.cli.output import show_json
from semiblind.cli.run import require_posix
from semiblind.kafka.settings import KafkaSettings

_USUAL_PORT = 8050


@with_settings
def demo(
    context: typer.Context,
    kafka: KafkaSettings,
    duration: Annotated[
        float | None, typer.Option(metavar="S", min=0, help="Stop after this much traffic.")
    ] = None,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, help="The dashboard's. Unset: 8050, or else a free one."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Run every app, its emulator and the dashboard.

    The broker is an embedded one that keeps nothing, unless you give --bootstrap-servers.
    """
    require_posix()

    from semiblind.cli.demo.run import is_free, run_demo
    from semiblind.kafka.embedded import embedded_broker

    if port is None:
        port = _USUAL_PORT if is_free(_USUAL_PORT) else 0
    console = Console(stderr=as_json, markup=False, highlight=False, emoji=False)
    with ExitStack() as stack:
        if "bootstrap_servers" not in kafka.model_fields_set:
            address = stack.enter_context(embedded_broker())
            kafka = kafka.model_copy(update={"bootstrap_servers": address})
        variables = {variable_name("config"): str(context.params["config"] or "")}
        summary = run_demo(kafka, variables | as_variables(kafka), duration, port, console)
    if as_json:
        show_json(summary)

"""The `semiblind` command. Each subcommand imports what it needs only when it runs."""

import logging
import os
import sys
from typing import Annotated

import typer

import semiblind
from semiblind.cli import emulate, evaluate, model, record, replay, run, study
from semiblind.cli.dashboard import dashboard
from semiblind.cli.demo.command import demo
from semiblind.cli.schema import schema
from semiblind.cli.watch import watch
from semiblind.errors import UserError

app = typer.Typer(
    help="5G band and beam decisions from few measurements, streamed over Kafka.",
    no_args_is_help=True,
    add_completion=False,
    # A traceback with local variables could show a password.
    pretty_exceptions_enable=False,
)
app.command()(demo)
app.add_typer(run.commands, name="run")
app.add_typer(emulate.commands, name="emulate")
app.add_typer(replay.commands, name="replay")
app.add_typer(record.commands, name="record")
app.add_typer(evaluate.evaluate_commands, name="evaluate")
app.add_typer(evaluate.compare_commands, name="compare")
app.add_typer(model.app, name="model")
app.command()(watch)
app.command()(dashboard)
app.command()(schema)
app.add_typer(study.commands, name="study")


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"semiblind {semiblind.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print it and exit."
        ),
    ] = False,
) -> None: ...


def main() -> None:
    """Run the command line; a UserError becomes one line and exit status 1."""
    # The matrices here are small, so BLAS threads would only spin.
    for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ.setdefault(variable, "1")
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.ERROR)
    logging.getLogger("semiblind").setLevel(logging.INFO)
    try:
        app()
    except UserError as error:
        sys.exit(f"error: {error}")

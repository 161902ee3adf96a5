"""`semiblind model`: see, save, put back and retrain the models of a running system."""

import time
from pathlib import Path
from typing import Annotated, Any

import typer

from semiblind.cli.options import AsJson, with_settings
from semiblind.cli.output import figure, show, show_json, table
from semiblind.contracts.fields import AppName
from semiblind.contracts.limits import MAX_MODEL_BYTES
from semiblind.errors import UserError
from semiblind.kafka.settings import KafkaSettings

app = typer.Typer(help="See, save, put back or retrain a scope's model.", no_args_is_help=True)

App = Annotated[AppName, typer.Argument(metavar="APP", help="decoupling or beams.")]
Scope = Annotated[str, typer.Argument(help="The cluster or site.")]
Timeout = Annotated[float, typer.Option(min=1, max=86_400, help="How long to wait for a worker.")]


@app.command("list")
@with_settings
def list_models(
    kafka: KafkaSettings,
    name: Annotated[AppName | None, typer.Argument(metavar="[APP]", help="Unset: both.")] = None,
    as_json: AsJson = False,
) -> None:
    """Each scope's phase, model version and samples, as last saved."""
    from semiblind.admin import saved_scopes, started_apps

    scopes: list[dict[str, Any]] = []
    for each in [name] if name else started_apps(kafka):
        for saved in saved_scopes(kafka, each):
            try:
                manifest: dict[str, Any] = dict(saved.manifest() or {})
            except ValueError as error:
                scopes.append({"app": each, "scope": saved.name, "error": str(error)})
                continue
            if manifest:
                del manifest["rings"], manifest["models"]
                scopes.append({"app": each, "scope": saved.name, **manifest})
    if as_json:
        return show_json({"scopes": scopes})
    if not scopes:
        return show(f"Nothing has been learned under the topic prefix {kafka.topic_prefix!r}.")
    headings = ["app", "scope", "phase", "source", "version", "samples", "accuracy", "saved"]
    return show(table(headings, [_row(scope) for scope in scopes], left=4))


@app.command()
@with_settings
def export(
    name: App,
    scope: Scope,
    file: Annotated[Path, typer.Argument(dir_okay=False, help="The .npz file to write.")],
    kafka: KafkaSettings,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Save the model in force to a file."""
    from semiblind.admin import saved_model

    model_file = saved_model(kafka, name, scope)
    try:
        with file.open("wb" if force else "xb") as target:
            target.write(model_file)
    except FileExistsError:
        raise UserError(f"{file} exists; choose another name, or add --force") from None
    except OSError as error:
        raise UserError(f"cannot write {file}: {error.strerror}") from None
    show(f"Saved the model of {scope!r} to {file} ({len(model_file):,} bytes).")


@app.command("import")
@with_settings
def import_model(
    name: App,
    scope: Scope,
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="An exported model.")],
    kafka: KafkaSettings,
    timeout_s: Timeout = 30,
) -> None:
    """Put a saved model in force, as a new version."""
    from semiblind.admin import command
    from semiblind.stream_apps.state.npz import unpack_model

    with file.open("rb") as source:
        model_file = source.read(MAX_MODEL_BYTES + 1)
    try:
        if len(model_file) > MAX_MODEL_BYTES:
            raise ValueError(f"not a saved model: it has more than {MAX_MODEL_BYTES:,} bytes")
        unpack_model(model_file)
    except ValueError as error:
        raise UserError(f"{file}: {error}") from None
    event = command(kafka, name, scope, "import", model_file, timeout_s)
    show(f"{file} is now version {event['model_version']} of {scope!r}.")


@app.command()
@with_settings
def retrain(name: App, scope: Scope, kafka: KafkaSettings, timeout_s: Timeout = 30) -> None:
    """Reopen the training window. The present model answers until there is a new one."""
    from semiblind.admin import command

    command(kafka, name, scope, "retrain", b"", timeout_s)
    show(f"The training window of {scope!r} is open.")


@app.command()
@with_settings
def forget(
    name: App,
    scope: Scope,
    kafka: KafkaSettings,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    timeout_s: Timeout = 30,
) -> None:
    """Delete a scope's model and samples for good."""
    from semiblind.admin import command

    if not yes:
        typer.confirm(f"Delete all that {name} has learned about {scope!r}?", abort=True)
    command(kafka, name, scope, "forget", b"", timeout_s)
    show(f"{scope!r} is forgotten. Its next message starts it afresh.")


def _row(scope: dict[str, Any]) -> list[str]:
    if "error" in scope:
        return [scope["app"], scope["scope"], "unusable", scope["error"]]
    return [
        *(str(scope[key]) for key in ("app", "scope", "phase", "source", "model_version")),
        f"{scope['samples']:,}",
        figure(scope["accuracy"]),
        f"{max(time.time() - scope['saved_at'], 0):,.0f} s ago",
    ]

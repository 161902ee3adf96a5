"""`semiblind model`: see, save, put back, pin and retrain the models of a running system."""

import textwrap
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from semiblind.apps import APPS, find_app
from semiblind.cli.options import AsJson, with_settings
from semiblind.cli.output import figure, printable, show, show_json, table
from semiblind.contracts.fields import AppName
from semiblind.contracts.limits import MAX_MODEL_BYTES
from semiblind.errors import UserError
from semiblind.kafka.settings import KafkaSettings

app = typer.Typer(help="See, save, put back, pin or retrain a scope's model.", no_args_is_help=True)

App = Annotated[AppName, typer.Argument(metavar="APP", help=f"{' or '.join(APPS)}.")]
Scope = Annotated[str, typer.Argument(help="The cluster or site.")]
Timeout = Annotated[float, typer.Option(min=1, max=86_400, help="How long to wait for a worker.")]
Pin = Annotated[bool, typer.Option("--pin", help="Keep it in force until `semiblind model unpin`.")]

_COLUMNS = 88


@app.command("list")
@with_settings
def list_models(
    kafka: KafkaSettings,
    name: Annotated[AppName | None, typer.Argument(metavar="[APP]", help="Unset: all.")] = None,
    as_json: AsJson = False,
) -> None:
    """Each scope's phase, model version and samples, as last saved."""
    from semiblind.admin import summaries

    scopes = summaries(kafka, name)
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
    version: Annotated[
        int | None, typer.Option(help="One from `semiblind model history`. Unset: that in force.")
    ] = None,
) -> None:
    """Save a model to a file."""
    from semiblind.admin import saved_model

    model_file = saved_model(kafka, name, scope, version)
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
    pin: Pin = False,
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
    event = command(kafka, name, scope, "import", model_file, timeout_s, pin=pin)
    show(f"{file} is now version {event['model_version']} of {scope!r}.")
    if warning := event["detail"].get("warning"):
        show(f"{warning}. `semiblind model rollback` brings back the one before.")


@app.command()
@with_settings
def history(name: App, scope: Scope, kafka: KafkaSettings, as_json: AsJson = False) -> None:
    """The model in force, and the earlier ones that a rollback can put back."""
    from semiblind.admin import model_history

    models = model_history(kafka, name, scope)
    if as_json:
        return show_json({"app": name, "scope": scope, "models": models})
    if not models:
        return show(f"{scope!r} has no model yet.")
    headings = ["status", "origin", "in force from (UTC)", "version", "accuracy", "audits"]
    return show(table(headings, [_history_row(model) for model in models], left=3))


@app.command()
@with_settings
def rollback(
    name: App,
    scope: Scope,
    kafka: KafkaSettings,
    version: Annotated[
        int | None, typer.Argument(help="From `semiblind model history`. Unset: the one before.")
    ] = None,
    pin: Pin = False,
    timeout_s: Timeout = 30,
) -> None:
    """Put an earlier model in force again, as a new version."""
    from semiblind.admin import command, earlier_model

    version, model_file = earlier_model(kafka, name, scope, version)
    event = command(kafka, name, scope, "rollback", model_file, timeout_s, version=version, pin=pin)
    show(f"Version {version} of {scope!r} is in force again, as version {event['model_version']}.")


@app.command("pin")
@with_settings
def pin_model(name: App, scope: Scope, kafka: KafkaSettings, timeout_s: Timeout = 30) -> None:
    """Keep the model in force. Samples and audits go on, and refitting stops."""
    from semiblind.admin import command

    event = command(kafka, name, scope, "pin", b"", timeout_s)
    show(f"Version {event['model_version']} of {scope!r} is pinned.")


@app.command()
@with_settings
def unpin(name: App, scope: Scope, kafka: KafkaSettings, timeout_s: Timeout = 30) -> None:
    """Let new fits replace the model again."""
    from semiblind.admin import command

    command(kafka, name, scope, "unpin", b"", timeout_s)
    show(f"The model of {scope!r} is not pinned.")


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


@app.command()
@with_settings
def explain(name: App, scope: Scope, kafka: KafkaSettings, as_json: AsJson = False) -> None:
    """Say why a scope is doing badly, from the last hour of its metrics."""
    from semiblind.explain import common, evidence

    summary, findings = common.explain(evidence.gather(kafka, find_app(name), scope))
    if as_json:
        listed = [finding._asdict() for finding in findings]
        return show_json({"app": name, "scope": scope, "summary": summary, "findings": listed})
    show(_wrapped(summary))
    for kind, fact, advice in findings:
        show("", f"{kind}:", _wrapped(fact, "  "), _wrapped(advice, "  "))
    return None if findings else show("Nothing points to a fault.")


def _wrapped(text: str, indent: str = "") -> str:
    return textwrap.indent(textwrap.fill(printable(text), _COLUMNS, break_on_hyphens=False), indent)


def _row(scope: dict[str, Any]) -> list[str]:
    if "error" in scope:
        return [scope["app"], scope["scope"], "unusable", scope["error"]]
    return [
        *(str(scope[key]) for key in ("app", "scope", "phase", "source")),
        f"{scope['model_version']}{' (pinned)' if scope['pinned'] else ''}",
        f"{scope['samples']:,}",
        figure(scope["accuracy"]),
        f"{max(time.time() - scope['saved_at'], 0):,.0f} s ago",
    ]


def _history_row(model: dict[str, Any]) -> list[str]:
    return [
        "pinned" if model["pinned"] else "in force" if model["in_force"] else "kept",
        f"rollback to {model['copy_of']}" if model["copy_of"] else model["origin"],
        time.strftime("%Y-%m-%d %H:%M:%S", time.gmtime(model["since"])),
        str(model["version"]),
        figure(model["accuracy"]),
        str(model["labels"]),
    ]

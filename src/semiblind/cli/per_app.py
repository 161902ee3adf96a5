"""Makes `semiblind VERB decoupling`, `semiblind VERB beams` and so on from one function."""

import inspect
from collections.abc import Callable
from functools import partial, update_wrapper
from types import GenericAlias

import typer

from semiblind.apps import APPS, App
from semiblind.cli.options import ByScope, with_settings


def for_each_app(
    command: Callable[..., None],
    describe: Callable[[App], str] | None = None,
    **models: Callable[[App], type],
) -> typer.Typer:
    """The first parameter of `command` is the app, and `settings_for` takes its settings `ByScope`.

    `models` gives the type of any other parameter that differs from app to app.
    """
    group = typer.Typer(help=inspect.getdoc(command), no_args_is_help=True)
    _, *parameters = inspect.signature(command).parameters.values()
    for app in APPS.values():
        types: dict[str, object] = {name: model(app) for name, model in models.items()}
        types["settings_for"] = GenericAlias(ByScope, app.settings)
        own = [
            each.replace(annotation=types.get(each.name, each.annotation)) for each in parameters
        ]
        bound = update_wrapper(partial(command, app), command)
        bound.__signature__ = inspect.Signature(own)  # type: ignore[attr-defined]
        group.command(app.name, help=describe and describe(app))(with_settings(bound))
    return group

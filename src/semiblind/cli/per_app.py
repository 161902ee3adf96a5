"""Makes `semiblind VERB decoupling`, `semiblind VERB beams` and so on from one function."""

import inspect
from collections.abc import Callable, Mapping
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
    """The first parameter of `command` is the app, and one named `learner` takes its settings.

    One named `settings_for` takes them `ByScope`. `models` gives the type of any other parameter
    that differs from app to app.
    """
    group = typer.Typer(help=inspect.getdoc(command), no_args_is_help=True)
    for app in APPS.values():
        types = {"learner": app.settings, "settings_for": GenericAlias(ByScope, app.settings)}
        types |= {name: model(app) for name, model in models.items()}
        group.command(app.name, help=describe and describe(app))(_bound(command, app, types))
    return group


def _bound(
    command: Callable[..., None], app: App, types: Mapping[str, object]
) -> Callable[..., None]:
    bound = update_wrapper(partial(command, app), command)
    _, *parameters = inspect.signature(command).parameters.values()
    bound.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [each.replace(annotation=types.get(each.name, each.annotation)) for each in parameters]
    )
    return with_settings(bound)

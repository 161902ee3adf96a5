"""Turns settings models into flags, `SEMIBLIND_*` variables and keys of the config file."""

import inspect
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin

import typer
from pydantic import BaseModel, SecretStr
from pydantic.fields import FieldInfo

from semiblind.config.file import Given
from semiblind.config.sources import ByScope as ByScope
from semiblind.config.sources import Sources, is_repeatable, value_type
from semiblind.config.sources import variable_name as variable_name

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
OnlyScopes = Annotated[
    list[str] | None, typer.Option(metavar="NAME", help="Only this cluster or site. Repeatable.")
]
FromBeginning = Annotated[
    bool, typer.Option("--from-beginning", help="Start with what the topic already holds.")
]


def flag_name(field: str) -> str:
    """The flag of a settings field."""
    return "--" + field.replace("_", "-")


def flag_of(name: str, field: FieldInfo) -> str:
    """A field may choose its flag, and its value's name in the help, in `json_schema_extra`."""
    return _extra(field, "flag") or flag_name(name)


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Expand each parameter that is a pydantic model, or `ByScope` of one, into options.

    A flag wins over a variable, and a variable over the file that `--config` names.
    """
    parameters = inspect.signature(command).parameters
    models = {name: model for name, each in parameters.items() if (model := _model(each))}
    fields = {name: f for model in models.values() for name, f in model.model_fields.items()}
    own = [each for name, each in parameters.items() if name not in {*models, "context"}]
    expanded = [
        _keyword("context", typer.Context),
        *(each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in own),
        _keyword("config", _ConfigFile, None),
    ]
    for group, model in models.items():
        expanded += [_option(*field, _panel(group)) for field in model.model_fields.items()]

    @wraps(command)
    def run(context: typer.Context, config: Path | None, **values: Any) -> None:
        direct = {
            name: Given(values[name], f"{flag_of(name, field)} ({variable_name(name)})")
            for name, field in fields.items()
            if (source := context.get_parameter_source(name)) and source.name != "DEFAULT"
        }
        # The commands of one app are named for it.
        sources = Sources(direct, config, _known(context), context.info_name or "")
        arguments = {each.name: values[each.name] for each in own}
        for name, model in models.items():
            by_scope = get_origin(parameters[name].annotation) is ByScope
            arguments[name] = sources.by_scope(model) if by_scope else sources.settings(model)
        command(**arguments, **({"context": context} if "context" in parameters else {}))

    run.__signature__ = inspect.Signature(expanded)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in expanded}
    run.settings_models = models  # type: ignore[attr-defined]
    return run


def settings_of_commands(
    command: Any, words: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], str, type[BaseModel]]]:
    """The words of each command below a built Typer group, and each of its panels and models."""
    for group, model in getattr(command.callback, "settings_models", {}).items():
        yield words, _panel(group), model
    for name, child in getattr(command, "commands", {}).items():
        yield from settings_of_commands(child, (*words, name))


def as_variables(settings: BaseModel) -> dict[str, str]:
    """The same settings for a child process. Not flags, which show in the process list."""
    variables = {}
    for name, value in settings:
        if isinstance(value, SecretStr):
            value = value.get_secret_value()
        elif isinstance(value, dict):
            value = " ".join(f"{key}={each}" for key, each in value.items())
        if value is not None:
            variables[variable_name(name)] = str(value)
    return variables


_ConfigFile = Annotated[
    Path | None,
    typer.Option(
        envvar=variable_name("config"),
        metavar="FILE",
        help="A TOML file of settings. Flags and variables win over it.",
    ),
]


def _known(context: typer.Context) -> dict[str | None, set[str]]:
    """The settings of the commands that have a word in their name, and under None of all."""
    known: dict[str | None, set[str]] = defaultdict(set)
    for words, _, model in settings_of_commands(context.find_root().command):
        for key in (None, *words):
            known[key] |= model.model_fields.keys()
    return known


def _model(parameter: inspect.Parameter) -> type[BaseModel] | None:
    kind = parameter.annotation
    if get_origin(kind) is ByScope:
        [kind] = get_args(kind)
    is_class = get_origin(kind) is None and inspect.isclass(kind)
    return kind if is_class and issubclass(kind, BaseModel) else None


def _panel(parameter: str) -> str:
    return parameter.replace("settings_for", "learner").replace("_", " ").capitalize()


def _option(name: str, field: FieldInfo, panel: str) -> inspect.Parameter:
    kind, default = value_type(field), field.default
    if is_repeatable(field):
        kind, default = list[str], None
    option = typer.Option(
        *filter(None, [_extra(field, "flag")]),
        help=field.description,
        envvar=variable_name(name),
        rich_help_panel=panel,
        case_sensitive=get_origin(kind) is not Literal,
        metavar="FILE" if kind is Path else _extra(field, "metavar"),
    )
    annotation = Annotated[(str if kind is SecretStr else kind) | None, option]  # type: ignore[valid-type]
    return _keyword(name, annotation, default)


def _keyword(name: str, kind: Any, default: Any = inspect.Parameter.empty) -> inspect.Parameter:
    return inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=kind)


def _extra(field: FieldInfo, key: str) -> str | None:
    extra = field.json_schema_extra
    return str(extra[key]) if isinstance(extra, dict) and key in extra else None

"""Turns settings models into flags and `SEMIBLIND_*` variables."""

import inspect
from collections.abc import Callable, Mapping
from functools import wraps
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import typer
from pydantic import BaseModel, SecretStr, ValidationError
from pydantic.fields import FieldInfo

from semiblind.errors import UserError

M = TypeVar("M", bound=BaseModel)

AsJson = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]
LogFile = Annotated[Path, typer.Argument(help="A log: CSV, TSV, gzip, xls or xlsx.")]


def _probability(value: float | None) -> float | None:
    if value is not None and not 0 < value <= 1:
        raise typer.BadParameter("expected a number above 0 and at most 1, such as 0.95")
    return value


Confidence = Annotated[
    float | None,
    typer.Option(
        callback=_probability, help="Ask for as few beams as hold the best one this often."
    ),
]


def variable_name(field: str) -> str:
    """The environment variable of a settings field."""
    return f"SEMIBLIND_{field.upper()}"


def flag_name(field: str) -> str:
    """The flag of a settings field."""
    return "--" + field.replace("_", "-")


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Expand each parameter that is a pydantic model into one option for each of its fields."""
    parameters = inspect.signature(command).parameters
    models = {
        name: parameter.annotation
        for name, parameter in parameters.items()
        if inspect.isclass(parameter.annotation) and issubclass(parameter.annotation, BaseModel)
    }
    expanded = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for name, parameter in parameters.items()
        if name not in models
    ]
    for group, model in models.items():
        expanded += [_option(*field, group.capitalize()) for field in model.model_fields.items()]

    @wraps(command)
    def run(**values: Any) -> None:
        settings = {
            name: _validate(model, {field: values.pop(field) for field in model.model_fields})
            for name, model in models.items()
        }
        command(**values, **settings)

    run.__signature__ = inspect.Signature(expanded)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in expanded}
    return run


def _option(name: str, field: FieldInfo, panel: str) -> inspect.Parameter:
    kind: Any = field.annotation
    if get_origin(kind) in (Union, UnionType):
        [kind] = [member for member in get_args(kind) if member is not NoneType]
    if get_origin(kind) is Annotated:
        kind = get_args(kind)[0]
    option = typer.Option(
        help=field.description,
        envvar=variable_name(name),
        rich_help_panel=panel,
        case_sensitive=get_origin(kind) is not Literal,
        metavar="FILE" if kind is Path else None,
    )
    annotation = Annotated[(str if kind is SecretStr else kind) | None, option]  # type: ignore[valid-type]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=annotation
    )


def _validate(model: type[M], values: Mapping[str, Any]) -> M:
    try:
        return model(**values)
    except ValidationError as error:
        # The input is left out: it may be a password.
        problem = error.errors()[0]
        message = problem["msg"].removeprefix("Value error, ")
        if not problem["loc"]:
            raise UserError(message) from None
        field = str(problem["loc"][0])
        raise UserError(f"{flag_name(field)} ({variable_name(field)}): {message}") from None

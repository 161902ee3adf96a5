"""Keyword arguments as settings."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from functools import cache
from typing import Any

from pydantic import BaseModel, ValidationError, create_model

from semiblind.apps import App
from semiblind.contracts.faults import explain
from semiblind.errors import UserError


@cache
def offline_wishes(app: App) -> type[BaseModel]:
    """The wishes that are not settings of the learner, which an offline run sets itself."""
    return some_fields(app.wishes, app.wishes.model_fields.keys() - app.settings.model_fields)


def some_fields(model: type[BaseModel], names: Iterable[str]) -> type[BaseModel]:
    """A settings model with only these of another's fields."""
    wanted = set(names)
    fields: dict[str, Any] = {
        name: (field.annotation, field)
        for name, field in model.model_fields.items()
        if name in wanted
    }
    return create_model(model.__name__, __config__=model.model_config, **fields)


def split_settings(given: Mapping[str, Any], *models: type[BaseModel]) -> list[Any]:
    """One of each model, from the values that it has a field for. UserError for any other."""
    known = [name for model in models for name in model.model_fields]
    for name in given:
        if name not in known:
            close = get_close_matches(name, known, n=1)
            hint = f"did you mean {close[0]}?" if close else f"expected one of {', '.join(known)}"
            raise UserError(f"there is no setting {name!r}; {hint}")
    try:
        return [
            model(**{name: value for name, value in given.items() if name in model.model_fields})
            for model in models
        ]
    except ValidationError as error:
        raise UserError(explain(error)) from None

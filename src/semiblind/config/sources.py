"""Builds settings models from what the user gave, and words what is wrong with it."""

import logging
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Generic, Literal, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic.fields import FieldInfo

from semiblind.config.file import Given, Table, read_config
from semiblind.errors import UserError

log = logging.getLogger(__name__)

M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True)
class ByScope(Generic[M]):
    """A learner's settings, which the config file may vary by cluster or site."""

    common: M
    scopes: Mapping[str, M]

    def __call__(self, scope: str) -> M:
        return self.scopes.get(scope, self.common)


class Sources:
    """What one command was given."""

    def __init__(
        self,
        direct: Table,
        path: Path | None,
        known: Mapping[str | None, Collection[str]] | None = None,
        app_name: str = "",
    ) -> None:
        """`direct` has the flags or keywords, and the variables. The rest is for `read_config`."""
        self.direct, self._folder = direct, path.parent if path else Path()
        self.file, self.scopes = read_config(path, known, app_name) if path else ({}, {})

    def settings(self, model: type[M], scope: Table | None = None) -> M:
        """UserError, with the flag or the key, if a value is unusable."""
        table, values = self.file | (scope or {}) | self.direct, {}
        for name, field in model.model_fields.items():
            if name in table:
                # A relative path in the file starts at the file's folder.
                folder = Path() if name in self.direct else self._folder
                values[name] = _as_from_a_flag(field, table[name], folder)
        try:
            return model(**values)
        except ValidationError as error:
            # The input is left out: it may be a password.
            problem = error.errors()[0]
            message = problem["msg"].removeprefix("Value error, ")
            named = problem["loc"][:1] or [name for name in values if name in message]
            origins = " and ".join(table[str(name)].origin for name in named if name in values)
            raise UserError(f"{origins}: {message}" if origins else message) from None

    def by_scope(self, model: type[M]) -> ByScope[M]:
        """Each scope's table lies over the rest of the file, and under flags and variables."""
        for name in self.direct:
            if beaten := [table[name].origin for table in self.scopes.values() if name in table]:
                log.warning("%s overrides %s", self.direct[name].origin, beaten[0])
        common = self.settings(model)
        return ByScope(common, {name: self.settings(model, t) for name, t in self.scopes.items()})


def variable_name(field: str) -> str:
    """The environment variable of a settings field."""
    return f"SEMIBLIND_{field.upper()}"


def value_type(field: FieldInfo) -> Any:
    """The field's type, without None and without constraints."""
    kind: Any = field.annotation
    if get_origin(kind) in (Union, UnionType):
        [kind] = [member for member in get_args(kind) if member is not NoneType]
    return get_args(kind)[0] if get_origin(kind) is Annotated else kind


def is_repeatable(field: FieldInfo) -> bool:
    """Whether its flag is given once for each entry."""
    return get_origin(value_type(field)) in (list, dict)


def _as_from_a_flag(field: FieldInfo, given: Given, folder: Path) -> Any:
    kind, value = value_type(field), given.value
    if is_repeatable(field):
        entries = [*_entries(value)]
        return _mapping(entries, given.origin) if get_origin(kind) is dict else entries
    if isinstance(value, bool) and kind is not bool:
        raise UserError(f"{given.origin}: this setting is not true or false")
    if get_origin(kind) is Literal:
        return {str(each).lower(): each for each in get_args(kind)}.get(str(value).lower(), value)
    if kind is Path and isinstance(value, str):
        return folder / Path(value).expanduser()
    return value


def _mapping(pairs: list[str], origin: str) -> dict[str, str]:
    entries: dict[str, str] = {}
    for pair in pairs:
        key, _, value = (part.strip() for part in pair.partition("="))
        if not key or not value:
            raise UserError(f'{origin} is "{pair}"; expected the form NAME=VALUE')
        if entries.setdefault(key, value) != value:
            raise UserError(f'{origin} maps {key} to both "{entries[key]}" and "{value}"')
    return entries


def _entries(value: object, *keys: str) -> Iterator[str]:
    """As a repeated flag has them. TOML reads `retention.ms = 1` as a table in a table."""
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _entries(inner, *keys, str(key))
        return
    for each in value if isinstance(value, list) and not keys else [value]:
        text = str(each).lower() if isinstance(each, bool) else str(each)
        yield f"{'.'.join(keys)}={text}" if keys else text

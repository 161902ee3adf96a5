"""The TOML config file: which of its values a command takes, and where each one stands.

topic_prefix = "lab."          for every command that has the setting
[decoupling]                   for the commands of one app
[decoupling.cluster.centre]    for one learner
"""

import tomllib
from collections.abc import Collection, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from semiblind.apps import APPS, App
from semiblind.errors import UserError
from semiblind.kafka.settings import KafkaSettings

MAX_CONFIG_CHARS = 2**20


class Given(NamedTuple):
    """A value that the user gave."""

    value: Any
    origin: str
    """The flag, or the file and the key, as an error should name it."""


Table = dict[str, Given]


def read_config(
    path: Path, known: Mapping[str | None, Collection[str]] | None, app_name: str
) -> tuple[Table, dict[str, Table]]:
    """The values for one app's commands, and those for each of its scopes. All are checked.

    `known` has the settings of each app's commands, and under None those of all commands. Without
    it only the top of the file is read, and any key may stand there.
    """
    document, by_app = _document(path), dict[str, tuple[Table, dict[str, Table]]]()
    if known is None:
        return settings_in(document, [*map(_plain, document)], f"{path}: "), {}
    for app in APPS.values():
        table = _take_table(document, [app.name], f"{path}: ")
        scopes = _scopes(table, app, f"{path}: {app.name}.")
        # Commands that serve every app would look for this one's topics in the wrong place.
        own = set(known.get(app.name, ())) - set(KafkaSettings.model_fields)
        by_app[app.name] = settings_in(table, own, f"{path}: {app.name}.", known[None]), scopes
    values, scopes = by_app.get(app_name, ({}, {}))
    return settings_in(document, known[None], f"{path}: ") | values, scopes


def _document(path: Path) -> dict[str, Any]:
    try:
        with path.open(encoding="utf-8-sig") as file:
            content = file.read(MAX_CONFIG_CHARS + 1)
        if len(content) > MAX_CONFIG_CHARS:
            raise UserError(f"{path}: a config file has at most {MAX_CONFIG_CHARS:,} characters")
        return tomllib.loads(content)
    except OSError as error:
        raise UserError(f"cannot read the config file {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except tomllib.TOMLDecodeError as error:
        # The line is not quoted, since it may hold a password.
        raise UserError(f"{path} is not valid TOML: {error}") from None


def _scopes(table: dict[str, Any], app: App, where: str) -> dict[str, Table]:
    word, scopes = app.contract.scope, {}
    for name, values in _take_table(table, [word, f"{word}s"], where).items():
        key = f'{where}{word}."{name}"'
        if not isinstance(values, dict):
            raise UserError(f"{key}: expected a table, such as [{app.name}.{word}.NAME]")
        hint = "only the learner's settings can differ by {}, and a name with a dot needs quotes"
        scopes[name] = settings_in(
            values, app.settings.model_fields, f"{key}.", (), hint.format(word)
        )
    return scopes


def _take_table(parent: dict[str, Any], names: list[str], where: str) -> dict[str, Any]:
    keys = [key for key in parent if _plain(key) in names]
    if len(keys) > 1:
        raise UserError(f"{where}{keys[1]}: the same table as {keys[0]}; keep one spelling")
    if keys and not isinstance(parent[keys[0]], dict):
        raise UserError(f"{where}{keys[0]}: expected a table")
    return parent.pop(keys[0]) if keys else {}


def settings_in(
    values: Mapping[str, Any],
    allowed: Collection[str],
    where: str,
    at_the_top: Collection[str] = (),
    hint: str = "docs/settings.md lists them",
) -> Table:
    """The values by setting, each with `where` and its key as its origin. UserError if unknown."""
    table: Table = {}
    for key, value in values.items():
        name = _plain(key)
        if name in table:
            raise UserError(f"{where}{key}: this setting is given twice")
        if name not in allowed:
            if name in at_the_top:
                raise UserError(f"{where}{key}: this setting belongs above the first [table]")
            if close := get_close_matches(name, [*allowed, *APPS], n=1, cutoff=0.75):
                hint = f"did you mean {close[0]}?"
            raise UserError(f"{where}{key}: no such setting here; {hint}")
        table[name] = Given(value, where + key)
    return table


def _plain(key: str) -> str:
    """A key may be spelled as its flag or its variable is."""
    return key.lower().replace("-", "_").removeprefix("semiblind_")

"""Reads a scenario's TOML, and words its faults for the person who typed it."""

import reprlib
import tomllib
from importlib.resources import files
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from semiblind.contracts.fields import AppName
from semiblind.errors import UserError

BUILT_IN = ("paper", "demo", "demo-acting")
MAX_FILE_BYTES = 1024 * 1024
MAX_FAULTS_SHOWN = 10

M = TypeVar("M", bound=BaseModel)

_TABLES_WITH_A_KIND = ("changes", "tracks")
_KEYWORD_KEYS = ("base", "kind", "band", "sweeps")
_FAULTS = {
    "extra_forbidden": "{field} is not a known key; docs/scenarios.md lists them",
    "missing": "{field} is missing",
    "union_tag_not_found": "{field}.kind is missing",
    "union_tag_invalid": "{field}.kind is {tag!r}; expected one of {expected_tags}",
    "value_error": "{field}: {error}",
    "too_short": "{field} is empty",
    "too_long": "{field} has more than {max_length:,} entries, the limit",
    "float_type": "{field} is {given}; expected a number, without quotes or a unit",
    "int_type": "{field} is {given}; expected a whole number, without quotes or a point",
    "bool_type": "{field} is {given}; expected true or false, without quotes",
    "string_type": "{field} is {given}; expected text in quotes",
    "tuple_type": "{field} is {given}; expected a list in square brackets",
    "model_type": "{field} is {given}; expected a table",
    "model_attributes_type": "{field} is {given}; expected a table",
    "string_pattern_mismatch": "{field} is {given}; expected a name without a slash",
}
"""By pydantic's name for a fault. Any other is told in pydantic's words."""


def read_scenario(app: AppName, source: str) -> dict[str, Any]:
    """The keys of a built-in scenario or a file, laid over those of its `base`."""
    if source in BUILT_IN:
        built_in = files("semiblind.producers") / "scenarios" / f"{app}-{source}.toml"
        document = tomllib.loads(built_in.read_text(encoding="utf-8"))
    else:
        document = _read_file(source)
        _lower_keywords(document)
    base = document.pop("base", None)
    if base is None:
        return document
    if base not in BUILT_IN:
        raise UserError(f"{source}: base is {reprlib.repr(base)}; expected one of {BUILT_IN}")
    return overlay(read_scenario(app, base), document)


def overlay(base: dict[str, Any], document: dict[str, Any]) -> dict[str, Any]:
    """Tables are merged key by key; any other value replaces the base's."""
    merged = base | document
    for key, table in base.items():
        if isinstance(table, dict) and isinstance(document.get(key), dict):
            merged[key] = table | document[key]
    return merged


def validated(model: type[M], source: str, document: dict[str, Any]) -> M:
    """Raises a UserError with a line for each fault, which names `source` and the field."""
    try:
        return model.model_validate(document)
    except ValidationError as error:
        # A list whose first entry is faulty is also reported as too short, which would mislead.
        faults = [f for f in error.errors() if f["type"] != "too_short" or not f["input"]]
    lines = [f"{source}: {_describe(fault)}" for fault in faults[:MAX_FAULTS_SHOWN]]
    if len(faults) > MAX_FAULTS_SHOWN:
        lines.append(f"and {len(faults) - MAX_FAULTS_SHOWN} more")
    raise UserError("\n".join(lines))


def _read_file(source: str) -> dict[str, Any]:
    try:
        with Path(source).open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise UserError(
            f"{source}: {error.strerror}; expected a TOML file or one of {BUILT_IN}"
        ) from error
    if len(content) > MAX_FILE_BYTES:
        raise UserError(f"{source}: a scenario may have at most {MAX_FILE_BYTES:,} bytes")
    try:
        return tomllib.loads(content.decode("utf-8-sig"))
    except (ValueError, RecursionError) as error:
        raise UserError(f"{source}: not TOML in UTF-8: {error}") from error


def _lower_keywords(document: dict[str, Any]) -> None:
    """People write "mmWave" and "Circle". Names, which become message keys, keep their case."""
    lists = (value for value in document.values() if isinstance(value, list))
    for table in chain([document], document.values(), *lists):
        for key in _KEYWORD_KEYS:
            if isinstance(table, dict) and isinstance(table.get(key), str):
                table[key] = table[key].lower()


def _describe(fault: ErrorDetails) -> str:
    words = _FAULTS.get(fault["type"], "{field} is {given}; {advice}")
    field, given, advice = _field(fault["loc"]), reprlib.repr(fault["input"]), fault["msg"].lower()
    said = words.format(field=field, given=given, advice=advice, **fault.get("ctx", {}))
    return said.removeprefix(": ")


def _field(location: tuple[int | str, ...]) -> str:
    """As in `sites[2].x_m`, counting from 1 as a reader of the file would."""
    if location and location[0] in _TABLES_WITH_A_KIND:
        location = location[:2] + location[3:]  # pydantic puts the kind third
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location)
    return "".join(parts).removeprefix(".")

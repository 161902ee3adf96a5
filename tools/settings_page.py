"""Writes docs/settings.md from the settings models of every command."""

from collections import defaultdict
from pathlib import Path
from typing import Literal, get_args, get_origin

import typer
from pydantic.fields import FieldInfo

from semiblind.apps import APPS
from semiblind.cli import main
from semiblind.cli.options import flag_name, flag_of, settings_of_commands
from semiblind.config.sources import value_type

PAGE = Path(__file__).parents[1] / "docs/settings.md"

_INTRODUCTION = """\
# Settings

Each setting is a flag, a variable and a key of [the config file](operations.md#the-config-file):
`--topic-prefix`, `SEMIBLIND_TOPIC_PREFIX` and `topic_prefix`. The flag wins, then the variable.
A repeatable flag's variable holds its values with spaces between them.
`semiblind COMMAND --help` also lists the options that belong to one command alone.
"""


def page() -> str:
    """The whole page."""
    rows_of: dict[tuple[str, ...], list[tuple[str, ...]]] = defaultdict(list)
    for words, panel, model in settings_of_commands(typer.main.get_command(main.app)):
        rows_of[panel, *(_row(*field) for field in model.model_fields.items())].append(words)
    lines = [_INTRODUCTION]
    for (panel, *rows), commands in rows_of.items():
        apps = {words[-1] for words in commands}
        of_one_app = f" {apps.pop()}" if len(apps) == 1 and apps <= APPS.keys() else ""
        verbs = ", ".join(dict.fromkeys(f"`{words[0]}{of_one_app}`" for words in commands))
        title = f"## {panel}, for{of_one_app}" if of_one_app else f"## {panel}"
        if f"{title}\n" in lines:
            title += f" in {commands[0][0]}"
        if rows:
            lines += [f"{title}\n", f"For {verbs}.\n"]
            lines += ["| Flag | Default | Meaning |", "|---|---|---|", *rows, ""]
    return "\n".join(lines)


def _row(name: str, field: FieldInfo) -> str:
    meaning, kind, flag = field.description or "", value_type(field), flag_of(name, field)
    if get_origin(kind) is Literal:
        meaning += " One of " + ", ".join(f"`{each}`" for each in get_args(kind)) + "."
    if kind is bool:
        meaning += f" `{flag_name(f'no_{name}')}` turns it off."
    if flag != flag_name(name):
        meaning += f" As a key it is `{name}`, and its variable follows that."
    default = field.get_default(call_default_factory=True)
    return f"| `{flag}` | {'unset' if default in (None, [], {}) else f'`{default}`'} | {meaning} |"


if __name__ == "__main__":
    PAGE.write_text(page())

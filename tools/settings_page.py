"""Writes docs/settings.md from the settings models."""

from pathlib import Path
from typing import Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from semiblind.cli.emulate import EmulatorSettings
from semiblind.cli.options import flag_name
from semiblind.cli.replay import PaceSettings
from semiblind.kafka.settings import KafkaSettings
from semiblind.models.beams.settings import BeamSettings
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.stream_apps.runtime.settings import WorkerSettings

PAGE = Path(__file__).parents[1] / "docs/settings.md"

_INTRODUCTION = """\
# Settings

Each setting is a flag and a variable: `--topic-prefix` is `SEMIBLIND_TOPIC_PREFIX`. The flag wins.
`semiblind COMMAND --help` also lists the options that belong to one command alone.
"""
_SECTIONS: list[tuple[str, str, type[BaseModel]]] = [
    ("Kafka", "every command that connects", KafkaSettings),
    ("Worker", "`run`", WorkerSettings),
    ("Decoupling learner", "`run decoupling` and `evaluate decoupling`", DecouplingSettings),
    ("Beam learner", "`run beams` and `evaluate beams`", BeamSettings),
    ("Emulator", "`emulate`", EmulatorSettings),
    ("Replay", "`replay`", PaceSettings),
]


def page() -> str:
    """The whole page."""
    lines = [_INTRODUCTION]
    for title, commands, model in _SECTIONS:
        lines += [
            f"## {title}\n",
            f"For {commands}.\n",
            "| Flag | Default | Meaning |",
            "|---|---|---|",
        ]
        lines += [*(_row(name, field) for name, field in model.model_fields.items()), ""]
    return "\n".join(lines)


def _row(name: str, field: FieldInfo) -> str:
    meaning = field.description or ""
    if get_origin(field.annotation) is Literal:
        meaning += " One of " + ", ".join(f"`{each}`" for each in get_args(field.annotation)) + "."
    if field.annotation is bool:
        meaning += f" `--no-{name}` turns it off."
    default = "unset" if field.default is None else f"`{field.default}`"
    return f"| `{flag_name(name)}` | {default} | {meaning} |"


if __name__ == "__main__":
    PAGE.write_text(page())

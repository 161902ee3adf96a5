"""What `semiblind model` asks of a scope's owner: a line of JSON, then a model file if any."""

from typing import Literal

from pydantic import TypeAdapter, with_config
from typing_extensions import TypedDict

from semiblind.contracts.fields import MESSAGE, Name

Action = Literal["import", "retrain", "forget"]


@with_config(MESSAGE)
class Command(TypedDict):
    """The event `command_done` or `command_refused` answers it, with the same id."""

    id: Name
    scope: Name
    action: Action


COMMAND = TypeAdapter(Command)

"""What `semiblind model` asks of a scope's owner: a line of JSON, then a model file if any."""

from typing import Annotated, Literal, NotRequired

from pydantic import Field, TypeAdapter, with_config
from typing_extensions import TypedDict

from semiblind.contracts.fields import MESSAGE, Name, Version

DEFAULT_TIMEOUT_S = 30.0

Action = Literal["import", "retrain", "forget", "rollback", "pin", "unpin"]


@with_config(MESSAGE)
class Command(TypedDict):
    """The event `command_done` or `command_refused` answers it, with the same id."""

    id: Name
    scope: Name
    action: Action
    timeout_s: NotRequired[Annotated[float, Field(gt=0)]]
    """How long its sender waits, by default 30 s. One that has waited longer is refused."""
    version: NotRequired[Version]
    """For a rollback: the version that the model file once was."""
    pin: NotRequired[bool]
    """For an import or a rollback: pin the model in the same step."""


COMMAND = TypeAdapter(Command)

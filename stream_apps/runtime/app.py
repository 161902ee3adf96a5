"""All that the runtime needs to know about an app."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter

from semiblind.messages.fields import AppName
from semiblind.models.learner import Learner

M = TypeVar("M")


@dataclass(frozen=True)
class Input(Generic[M]):
    """A kind of message that a worker consumes."""

    schema: TypeAdapter[M]
    scope_of: Callable[[M], str]


@dataclass(frozen=True)
class FeedbackInput(Input[M]):
    """Messages that get no answer."""

    learn: Callable[[Any, Sequence[M]], dict[int, str]]
    """Gives them to a learner, and returns its refusals by position."""


@dataclass(frozen=True)
class StreamApp:
    """A learner and its messages. The topics follow from the name."""

    name: AppName
    new_learner: Callable[[str], Learner[Any, Any]]
    questions: Input[Any]
    label: Callable[[Any], str]
    """An answer in a word, for maps."""
    fit_library: str
    """The module that the fitting process imports ahead of its first fit."""
    feedback: FeedbackInput[Any] | None = None

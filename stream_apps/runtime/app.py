"""All that the runtime needs to know about an app."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from semiblind.contracts.fields import AppName
from semiblind.contracts.topics import Contract
from semiblind.models.learner import Learner


@dataclass(frozen=True)
class StreamApp:
    """A learner and its messages."""

    contract: Contract
    new_learner: Callable[[str], Learner[Any, Any]]
    label: Callable[[Any], str]
    """An answer in a word, for maps."""
    fit_modules: Sequence[str]
    """What the fitting process imports ahead of its first fit."""
    warm_up: Callable[[], None]
    """Compiles the learner's loops, before the worker joins its group."""
    http_port: int
    """Where a worker listens, unless told otherwise or the port is taken."""

    @property
    def name(self) -> AppName:
        """As in commands and topic names."""
        return self.contract.name

"""What the runtime asks of a learner: answer, fit, adopt, report, save, restore."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from pydantic import JsonValue

from semiblind.arrays import Arrays
from semiblind.contracts.metrics import Figures
from semiblind.models.samples import SampleRing, Stored

Q = TypeVar("Q")
A = TypeVar("A")


@dataclass
class Outcome(Generic[A]):
    """What a batch caused. Each question is either answered or refused."""

    answers: list[A] = field(default_factory=list)
    """In the order of the questions."""
    refused: dict[int, str] = field(default_factory=dict)
    """The reason, by position in the batch."""


class Fit(NamedTuple):
    """Work for another process: `run` is a `functools.partial` of a module-level function."""

    run: Callable[[], Arrays]
    generation: int


class Happening(NamedTuple):
    """A life-cycle event, before the runtime gives it a time."""

    event: str
    model_version: int
    detail: dict[str, JsonValue]


class Saved(NamedTuple):
    """All that is stored of a learner."""

    counters: bytes
    models: dict[str, Arrays]
    rings: dict[str, tuple[int, list[Stored]]]
    """By name: the samples ever added, and those still held, oldest first."""


class Learner(ABC, Generic[Q, A]):
    """One scope's decisions. Workers and `evaluate` drive the same object."""

    model: Any
    """The one in force, in the learner's own form. None until there is one."""

    def __init__(self, scope: str) -> None:
        self.scope = scope
        self.version = 0
        self.rings: dict[str, SampleRing[Any]] = {}
        """Every labelled sample, by ring name. The runtime stores and restores them."""
        self.pinned = False
        """While true, the model in force stays: no fit is due, and none is adopted."""
        self.said: dict[str, Any] | None = None
        """If set, it gets what each contender said, by the question's id, to score every answer."""
        self._generation = 0
        self._happenings: list[Happening] = []

    @abstractmethod
    def answer(self, questions: Sequence[Q], now: float, stale: bool = False) -> Outcome[A]:
        """Answer a batch of validated messages; `now` is in Unix seconds.

        Answers to `stale` questions say so, and ask for no measurement.
        """

    def learn(self, feedback: Sequence[Any]) -> dict[int, str]:
        """Take validated feedback, in an app that has any. Returns the refusals, by position."""
        raise NotImplementedError

    @abstractmethod
    def figures(self) -> Figures:
        """How well the scope is doing. Called each second, so it must be cheap."""

    def next_fit(self) -> Fit | None:
        """The fit that is due, if any. Asking changes nothing, so a lost fit is asked for again."""
        run = None if self.pinned else self._due_fit()
        return None if run is None else Fit(run, self._generation)

    def adopt(self, fit: Fit, model: Arrays) -> None:
        """Take a fit's result, unless the learner has been redirected since it was asked for."""
        if fit.generation == self._generation and not self.pinned:
            self._adopt(model)

    def reopen(self, reason: str) -> None:
        """Ask for full measurements again. The present model answers until there is a new one."""
        self._generation += 1
        self._reopen()
        self._emit("window_reopened", reason=reason)

    def install(self, model: Arrays) -> dict[str, JsonValue]:
        """Put an exported model in force, and return any `warning`. ValueError if unusable."""
        detail = self._install(model) or {}
        self._generation += 1
        self._emit("model_imported", **detail)
        return detail

    def strangeness(self, model: Any) -> dict[str, JsonValue]:
        """A `warning`, if a `model` that has been in force seems to come from another place."""
        return {}

    def take_happenings(self) -> list[Happening]:
        """The events since the last call."""
        happenings, self._happenings = self._happenings, []
        return happenings

    @abstractmethod
    def counters(self) -> bytes:
        """Phase, version and counters as JSON: all that is neither a model nor a sample."""

    @abstractmethod
    def models(self) -> dict[str, Arrays]:
        """The model in force under "model", and any others that must survive a restart.

        A model that has not changed is the same object, which spares the runtime a write.
        """

    @abstractmethod
    def restore(self, counters: bytes, models: Mapping[str, Arrays]) -> None:
        """Get ready to answer and to learn. ValueError if the state is damaged.

        Each ring knows how many samples it has had, but the samples themselves may come later.
        """

    def recall(self) -> None:
        """Rebuild what follows from the samples, which are now all back in `rings`.

        Answers and new samples may have come since `restore`, but no fit has been asked for.
        """

    def upgraded(self, saved: Saved, version: int) -> Saved:
        """An earlier stored format as the present one, for `restore`. ValueError if it is damaged.

        Rings come with format 1 only. Since then, their samples have needed no change.
        """
        return saved

    def upgraded_model(self, model: Arrays) -> Arrays:
        """An exported model of format 1 as the present format, for `install`."""
        return model

    @abstractmethod
    def _due_fit(self) -> Callable[[], Arrays] | None: ...

    @abstractmethod
    def _adopt(self, model: Arrays) -> None: ...

    @abstractmethod
    def _reopen(self) -> None: ...

    @abstractmethod
    def _install(self, model: Arrays) -> dict[str, JsonValue] | None:
        """Returns what the event should tell."""

    def _emit(self, event: str, **detail: JsonValue) -> None:
        self._happenings.append(Happening(event, self.version, detail))

"""An app inside the caller's process, for simulators."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, overload

from semiblind.contracts.beams import Candidates
from semiblind.contracts.decoupling import Decision
from semiblind.errors import UserError
from semiblind.evaluation.model_files import load_model, save_model
from semiblind.evaluation.settings import split_settings
from semiblind.library.station import A, Station
from semiblind.producers.loop import Learners
from semiblind.producers.wishes import LoopSettings


class Learner(Station[A]):
    """Answers as a worker would, with no Kafka, and fits in the call where a fit falls due.

    `settings` are the app's learner settings and `refit_every`. Any scikit-learn `estimator`
    stands in for the support vector model or the forest.
    """

    @overload
    def __init__(
        self: "Learner[Decision]", app: Literal["decoupling"], estimator: Any = ..., **settings: Any
    ) -> None: ...

    @overload
    def __init__(
        self: "Learner[Candidates]", app: Literal["beams"], estimator: Any = ..., **settings: Any
    ) -> None: ...

    def __init__(self, app: str, estimator: Any = None, **settings: Any) -> None:
        super().__init__(app, "learner")
        chosen, loop = split_settings(settings, self._app.settings, LoopSettings)
        self._learners = Learners(
            self._contract,
            lambda scope: self._app.learner(scope, chosen, estimator),
            loop.refit_every,
        )

    def ask(self, **fields: Any) -> A:
        """The answer to a report or request with these fields. Give `time` in a simulation."""
        return self.ask_all([fields])[0]

    def ask_all(self, questions: Iterable[Mapping[str, Any]]) -> list[A]:
        """The answers to many, such as one from each UE, at far less cost for each."""
        # A generator may hand out one dict again and again, so each is read as it comes.
        made = [(self._question(fields), "time" not in fields) for fields in questions]
        asked = [question for question, _ in made]
        answers = self._learners.answer(asked, asked[-1]["time"]) if asked else []
        for (question, on_wall_clock), answer in zip(made, answers, strict=True):
            self._books.note(question, answer, on_wall_clock)
        for scope in set(map(self._contract.questions.key_of, asked)):
            # Nobody reads the events here, and they must not pile up in a long simulation.
            self._learners[scope].take_happenings()
        return answers

    def send_feedback(self, feedback: Sequence[Any]) -> None:
        """Beams: learn from whole feedback messages, as they are."""
        self._learners.learn(feedback)

    def figures(self, scope: str) -> dict[str, Any]:
        """What a worker's snapshot would say of a cluster or site. UserError if it is unknown."""
        if scope not in self._learners:
            raise UserError(f"there is no {self._contract.scope} {scope!r}: nothing has named it")
        return dict(self._learners[scope].figures())

    def save_model(self, path: str | PathLike[str], scope: str | None = None) -> None:
        """Write a scope's model for `semiblind model import`. One scope needs no name."""
        save_model(self._learners, path, scope)

    def load_model(self, path: str | PathLike[str], scope: str) -> None:
        """Put a saved model in force, so that the scope starts blind. Warns of a strange one."""
        load_model(learner := self._learners[scope], path)
        if warning := learner.take_happenings()[-1].detail.get("warning"):
            warnings.warn(str(warning), stacklevel=2)

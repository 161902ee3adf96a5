"""The closed loop in one process: UEs ask, learners answer, and UEs measure what they are told."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count
from math import inf
from typing import Any

from semiblind.contracts.topics import Contract
from semiblind.errors import UserError
from semiblind.models.learner import Learner
from semiblind.producers.fleet import Fleet


def refit(learner: Learner[Any, Any]) -> bool:
    """Run the learner's due fit in this process. False if none was due."""
    fit = learner.next_fit()
    if fit is not None:
        learner.adopt(fit, fit.run())
    return fit is not None


class Learners(dict[str, Learner[Any, Any]]):
    """An app without Kafka: a learner for each scope, made on first use."""

    def __init__(
        self,
        contract: Contract,
        new_learner: Callable[[str], Learner[Any, Any]],
        refit_every: float,
    ) -> None:
        """A scope is fitted when that is due, but only `refit_every` questions after the last."""
        self._contract, self._new_learner, self._refit_every = contract, new_learner, refit_every
        self._since_fit: dict[str, float] = {}

    def __missing__(self, scope: str) -> Learner[Any, Any]:
        return self.setdefault(scope, self._new_learner(scope))

    def answer(self, questions: Sequence[Any], now: float) -> list[Any]:
        """An answer for each question, in order. UserError if a learner refuses one."""
        answers: dict[str, Iterator[Any]] = {}
        scope_of = self._contract.questions.key_of
        for scope, own in by_scope(questions, scope_of).items():
            waited = self._since_fit.get(scope, inf)
            if waited >= self._refit_every and refit(self[scope]):
                waited = 0
            self._since_fit[scope] = waited + len(own)
            outcome = self[scope].answer(own, now)
            _raise_first(outcome.refused)
            answers[scope] = iter(outcome.answers)
        return [next(answers[scope_of(question)]) for question in questions]

    def learn(self, feedback: Sequence[Any]) -> None:
        """Give each learner its feedback, if the app takes any."""
        if channel := self._contract.feedback:
            for scope, own in by_scope(feedback, channel.key_of).items():
                _raise_first(self[scope].learn(own))


def play(fleet: Fleet[Any, Any], learners: Learners) -> Iterator[tuple[Sequence[Any], list[Any]]]:
    """Each step's questions and answers, for as long as the caller takes them.

    They are yielded before the UEs obey, so the learners have not yet seen that step's feedback.
    """
    for step in count(1):
        questions = fleet.step(step * fleet.step_s)
        answers = learners.answer(questions, questions[-1]["time"]) if questions else []
        yield questions, answers
        learners.learn(fleet.obey(answers))


def by_scope(messages: Sequence[Any], scope_of: Callable[[Any], str]) -> dict[str, list[Any]]:
    """Each scope's messages, in order."""
    groups: dict[str, list[Any]] = {}
    for message in messages:
        groups.setdefault(scope_of(message), []).append(message)
    return groups


def _raise_first(refused: dict[int, str]) -> None:
    for reason in refused.values():
        raise UserError(reason)

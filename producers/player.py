"""The UEs of a recording: a fleet that reveals a row's measurements only when it is asked to."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, ClassVar, Generic, NamedTuple, TypeVar

import numpy as np

from semiblind.measurements.recordings import BeamRecording, DecouplingRecording
from semiblind.measurements.tables.table import indices
from semiblind.producers.fleet import Announcement
from semiblind.producers.wishes import PlaySettings

R = TypeVar("R", DecouplingRecording, BeamRecording)


class Turn(NamedTuple, Generic[R]):
    """A row that waits for its answer."""

    number: int
    """Among all rows played, from 0."""
    recording: R
    row: int
    question: Any


class Player(ABC, Generic[R]):
    """Rows go in order, and a UE's next row waits for the answer to its last."""

    scope_field: ClassVar[str]
    """The recording's field that names each row's scope."""
    asks_in: ClassVar[str]
    """The answer's field that asks for a measurement."""

    def __init__(
        self,
        recordings: Iterable[R | None],
        run_id: str,
        wishes: dict[str, Any] | None = None,
        *,
        scope: str | None = None,
        own_clock: bool = False,
        most_rows: int = 100,
        play: PlaySettings | None = None,
    ) -> None:
        """`recordings` follow one another, and None among them means that more is to come.

        `wishes` are added to every question, and `scope` replaces the recording's own. With
        `own_clock`, a question's time counts from the recording's first row.
        """
        self.waiting: dict[str, Turn[R]] = {}
        """By id."""
        self.played = 0
        self.play = play or PlaySettings()
        self.step_s = 0.0
        """A second for each row of the latest step, so that a speed is in rows a second."""
        self._recordings: Any = iter(recordings)
        self._recording: R | None = None
        self._row = 0
        self._run_id, self._own_clock, self._most_rows = run_id, own_clock, most_rows
        self.wishes = {name: wish for name, wish in (wishes or {}).items() if wish is not None}
        self._scope, self._renamed = scope, dict[str, str]()
        self._busy_ues: set[str] = set()
        self._seconds, self._this_second = 0, set[str]()
        self._training = True
        self._exhausted = False

    @property
    def finished(self) -> bool:
        """Whether every row has been played and answered."""
        return self._exhausted and not self.waiting

    def step(self, now: float) -> list[Any]:
        """The next rows, up to the first whose UE is still waiting."""
        recording, questions = self._current(), list[Any]()
        # A window must close at the same row however many UEs report at once.
        rows = 1 if self._training else self._most_rows
        while recording and self._row < len(recording) and len(questions) < rows:
            if (ue := recording.ue[self._row]) in self._busy_ues:
                break
            head: dict[str, Any] = {
                "id": f"{self._run_id}:{self.played}",
                "time": self._time(recording, ue, now),
            }
            question = head | self._question(recording, self._row) | self.wishes
            self.waiting[question["id"]] = Turn(self.played, recording, self._row, question)
            self._busy_ues.add(ue)
            questions.append(question)
            self._row += 1
            self.played += 1
        self.step_s = len(questions)
        return questions

    def obey(self, answers: Sequence[Any]) -> list[Any]:
        """Measure what each answer asks for. Repeats and strangers' answers are ignored."""
        feedback = []
        for answer in answers:
            if turn := self.give_up(answer["id"]):
                self._training = answer[self.asks_in] == "training"
                feedback += self._obey(turn, answer)
        return feedback

    def give_up(self, question_id: str) -> Turn[R] | None:
        """Wait no longer for an answer, and let that UE go on."""
        turn = self.waiting.pop(question_id, None)
        if turn is not None:
            self._busy_ues.remove(turn.question["ue"])
        return turn

    def check_fit_for_kafka(self) -> None:
        """UserError if the running app could learn nothing from the recording."""

    @abstractmethod
    def check_fit_for_acting(self) -> None:
        """UserError if the recording does not say what would have followed from an answer."""

    def layout(self) -> list[Announcement]:
        """A recording does not say where its sites stand."""
        return []

    def take_changes(self) -> list[Announcement]:
        """Nor when its world changed."""
        return []

    def scopes(self, recording: R) -> list[str]:
        """Each row's cluster or site."""
        return list(getattr(recording, self.scope_field))

    @abstractmethod
    def _question(self, recording: R, row: int) -> dict[str, Any]: ...

    @abstractmethod
    def _obey(self, turn: Turn[R], answer: Any) -> list[Any]: ...

    def _current(self) -> R | None:
        if self._recording is None or self._row == len(self._recording):
            try:
                self._recording, self._row = next(self._recordings), 0
            except StopIteration:
                self._exhausted = True
            if self._scope and self._recording and not self.played:
                own = set(self.scopes(self._recording))
                self._renamed = {own.pop(): self._scope} if len(own) == 1 else {}
        return self._recording

    def _named(self, scope: str) -> str:
        """Several scopes stay apart under another name, as `NAME.theirs`."""
        return self._renamed.get(scope, f"{self._scope}.{scope}") if self._scope else scope

    def _time(self, recording: R, ue: str, now: float) -> float:
        if not self._own_clock:
            return now
        if recording.time_s is None:
            # With no clock, a second passes each time that a UE comes round again.
            if ue in self._this_second:
                self._seconds, self._this_second = self._seconds + 1, set()
            self._this_second.add(ue)
            return float(self._seconds)
        return float(recording.time_s[self._row] - recording.time_s[0])


def in_visits(recording: R, fewest: int, most: int, seed: int) -> R:
    """With each UE's rows cut into visits of random lengths, named `UE#0`, `UE#1` and so on."""
    rng, names = np.random.default_rng(seed), list(recording.ue)
    for ue, rows in sorted(indices(np.array(names, object)).items()):
        ends = rng.integers(fewest, most + 1, len(rows)).cumsum()
        visits = np.searchsorted(ends, np.arange(len(rows)), side="right")
        for row, visit in zip(rows, visits.tolist(), strict=True):
            names[row] = f"{ue}#{visit}"
    return replace(recording, ue=names)

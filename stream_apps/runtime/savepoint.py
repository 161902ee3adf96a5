"""What it takes to make a learner anew, as it was before the call that went wrong."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from confluent_kafka import Message
from pydantic_core import to_json

from semiblind.contracts.limits import MAX_RECORD_BYTES
from semiblind.contracts.topics import Channel
from semiblind.models.learner import Learner, Outcome
from semiblind.stream_apps.runtime.app import StreamApp


class Lesson(NamedTuple):
    """Valid records of one scope, and how its learner gets them."""

    channel: Channel
    records: Sequence[Message]
    now: float
    stale: bool = False

    def give(self, app: StreamApp, learner: Learner[Any, Any], messages: list[Any]) -> Outcome[Any]:
        """`messages` are the records' values. Feedback gets no answers."""
        if self.channel is app.contract.feedback:
            return Outcome([], learner.learn(messages))
        outcome = learner.answer(messages, self.now, self.stale)
        if len(outcome.answers) + len(outcome.refused) != len(messages):
            raise ValueError(f"{len(messages)} questions got {len(outcome.answers)} answers")
        return outcome


class Savepoint:
    """A learner's state, and its input since. Taking one for every batch would cost too much."""

    def __init__(self, learner: Learner[Any, Any], is_whole: bool) -> None:
        """Raises unless all that would be written of the learner can be."""
        self.counters, self.models = learner.counters(), dict(learner.models())
        self.figures = learner.figures() if is_whole else None
        check_size("its counters", len(self.counters))
        check_size("its figures", len(to_json(self.figures)))
        self.lessons: list[Lesson] = []
        self.lesson_bytes = 0
        self._pinned = learner.pinned
        self._added = {name: ring.added for name, ring in learner.rings.items()}

    def revive(
        self, app: StreamApp, broken: Learner[Any, Any], is_whole: bool
    ) -> Learner[Any, Any]:
        """A new learner, which takes only samples from the broken one.

        If a lesson turns out to do harm, this raises, and the next try leaves that lesson out.
        """
        learner = app.new_learner(broken.scope)
        for name, added in self._added.items():
            held = (each for each in broken.rings[name].since() if each.number < added)
            learner.rings[name].restore(held, added)
        learner.restore(self.counters, self.models)
        learner.pinned = self._pinned
        if is_whole:
            learner.recall()
        for at, lesson in enumerate(self.lessons):
            validate = lesson.channel.schema.validate_json
            messages = [validate(each.value() or b"") for each in lesson.records]
            try:
                lesson.give(app, learner, messages)
                Savepoint(learner, is_whole)
            except Exception:
                del self.lessons[at]
                raise
        learner.take_happenings()
        return learner


def check_size(what: str, size_bytes: int) -> None:
    """ValueError if no producer would send it."""
    if size_bytes > MAX_RECORD_BYTES:
        raise ValueError(f"{what} would take {size_bytes:,} bytes, more than a Kafka record holds")

"""Keeps a learner's faults within its scope: each is undone, counted and named."""

import logging
import time
from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple, TypeVar

from pydantic_core import to_json

from semiblind.contracts.limits import MAX_RECORD_BYTES
from semiblind.contracts.metrics import Figures
from semiblind.stream_apps.runtime.savepoint import Lesson, check_size
from semiblind.stream_apps.runtime.scopes import Partition, Scope
from semiblind.stream_apps.state.npz import seal_model

log = logging.getLogger(__name__)
T = TypeVar("T")

MOST_FAULTS = 10
_FAULTS_COUNT_S = 600
_LESSON_BYTES = 1_000_000
"""Of input that a partition's savepoints hold. It bounds their memory and the time to undo."""
_LEAST_LESSON_BYTES = 64_000
"""For each scope, however many share the partition."""
_ue_of = itemgetter("ue")


class Replies(NamedTuple):
    """What a lesson caused."""

    answers: list[Any]
    records: list[tuple[str, bytes]]
    """The answers' keys and values."""
    refused: dict[int, str]
    """The reason, by position in the lesson."""


def teach(partition: Partition, scope: Scope, lesson: Lesson, messages: list[Any]) -> Replies:
    """A batch that fails is undone and given one by one, so that only its cause is refused."""
    unexplained: Exception | None = None
    try:
        if partition.holds(scope):
            return _teach(partition, scope, lesson, messages)
    except Exception as error:
        unexplained = error
        _undo(partition, scope)
    replies = Replies([], [], {})
    for row, record in enumerate(lesson.records):
        if quarantine := partition.quarantined.get(scope.name):
            replies.refused[row] = quarantine.reason
            continue
        try:
            one = _teach(partition, scope, lesson._replace(records=[record]), [messages[row]])
        except Exception as error:
            one, unexplained = Replies([], [], {0: _recover(partition, scope, error)}), None
        replies.answers.extend(one.answers)
        replies.records.extend(one.records)
        if one.refused:
            replies.refused[row] = one.refused[0]
    if unexplained:
        _recover(partition, scope, unexplained)
    return replies


def alter(partition: Partition, scope: Scope, change: Callable[[], T]) -> T:
    """Change a learner otherwise than by input. ValueError if that failed, and was undone."""
    try:
        result = change()
        for name, model in scope.learner.models().items():
            is_new = model is not scope.savepoint.models.get(name)
            if is_new and sum(array.nbytes + 300 for array in model.values()) > MAX_RECORD_BYTES:
                check_size("its model", len(seal_model(model)))
        scope.secure()
    except Exception as error:
        _undo(partition, scope)
        raise ValueError(in_words(error)) from error
    partition.touch(scope, urgent=True)
    return result


def sound_figures(partition: Partition, scope: Scope) -> Figures | None:
    """With these, the scope can be saved and reported on. None if it is no longer served."""
    while partition.holds(scope):
        try:
            return scope.secure().figures
        except Exception as error:
            _recover(partition, scope, error)
    return None


def in_words(error: Exception) -> str:
    """For an event or a dead letter."""
    text = str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"
    return text[:500].encode(errors="replace").decode()


def _teach(partition: Partition, scope: Scope, lesson: Lesson, messages: list[Any]) -> Replies:
    outcome, savepoint = lesson.give(partition.app, scope.learner, messages), scope.savepoint
    values = [to_json(answer, inf_nan_mode="null") for answer in outcome.answers]
    check_size("its answer", max(map(len, values), default=0))
    records = list(zip(map(_ue_of, outcome.answers), values, strict=True))
    savepoint.lesson_bytes += sum(map(len, lesson.records))
    if savepoint.lesson_bytes > max(_LESSON_BYTES / len(partition.scopes), _LEAST_LESSON_BYTES):
        scope.secure()
    else:
        savepoint.lessons.append(lesson)
    partition.touch(scope)
    return Replies(outcome.answers, records, outcome.refused)


def _undo(partition: Partition, scope: Scope) -> None:
    broken = scope.learner
    for tries_left in reversed(range(MOST_FAULTS if partition.holds(scope) else 0)):
        try:
            scope.learner = scope.savepoint.revive(partition.app, broken, scope.is_whole)
            scope.secure()
        except Exception as error:
            if not tries_left:
                partition.quarantine(scope.name, in_words(error), scope.footprint)
        else:
            # Its rings are cut into other blocks now.
            scope.footprint.added.clear()
            partition.touch(scope, urgent=True)
            break


def _recover(partition: Partition, scope: Scope, error: Exception) -> str:
    reason, now = f"the learner of {scope.name!r} failed: {in_words(error)}", time.monotonic()
    log.error("%s", reason, exc_info=error)
    partition.note(scope.name, "learner_failed", reason=reason)
    _undo(partition, scope)
    scope.failed_at = [*(at for at in scope.failed_at if now - at < _FAULTS_COUNT_S), now]
    if len(scope.failed_at) >= MOST_FAULTS and partition.holds(scope):
        if scope.is_whole:
            partition.save(scope, scope.learner.figures())
        cause = f"its learner failed {MOST_FAULTS} times in {_FAULTS_COUNT_S // 60} minutes"
        partition.quarantine(scope.name, f"{cause}, last with {in_words(error)}", scope.footprint)
    return reason

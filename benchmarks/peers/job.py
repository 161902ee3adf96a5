"""The work that every peer does: validate, call scikit-learn's `predict`, and write the answer.

Feedback is validated and kept. Validation and encoding are semiblind's own, so no peer loses
through slower ones.
"""

import sys
from collections import defaultdict, deque
from collections.abc import Sequence
from typing import Any

import joblib

from semiblind.apps import APPS

_KEPT = 2000
"""Feedback for each site: as much as semiblind trains on."""


class Job:
    """From the command line's arguments."""

    def __init__(self) -> None:
        app, self.servers, prefix, model_file = sys.argv[1:5]
        self._contract = contract = APPS[app].contract
        self.group = prefix + app
        self.source, self.sink = prefix + contract.questions.topic, prefix + contract.answers.topic
        self.feedback = contract.feedback and prefix + contract.feedback.topic
        self.validate = contract.questions.schema.validate_json
        self._models = joblib.load(model_file)
        self._kept: dict[str, deque[bytes]] = defaultdict(lambda: deque(maxlen=_KEPT))

    def answer(self, messages: Sequence[Any]) -> list[Any]:
        """One `predict` for each scope in the batch."""
        by_scope, scope_of = defaultdict(list), self._contract.questions.key_of
        for message in messages:
            by_scope[scope_of(message)].append(message)
        return [each for scope, own in by_scope.items() for each in self._models[scope].answer(own)]

    def keep(self, value: Any) -> None:
        """Valid feedback is kept as its bytes, which is the cheapest way."""
        if channel := self._contract.feedback:
            self._kept[channel.key_of(channel.schema.validate_json(value))].append(value)

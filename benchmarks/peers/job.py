"""The work that every peer does: validate, call scikit-learn's `predict`, and write the answer.

Validation, features and encoding are semiblind's own, so no peer loses through slower ones.
"""

import sys
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import joblib
import numpy as np

from semiblind.contracts.beams import REQUEST, Candidates, Request
from semiblind.contracts.decoupling import REPORT, Decision, Report
from semiblind.models.beams.features import feature_matrix
from semiblind.models.decoupling.decisions import Guesses, best_aps, blind_decisions
from semiblind.models.decoupling.levels import Levels
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.models.decoupling.svm import raw_features, standardise
from semiblind.models.decoupling.thresholds import Thresholds

_SETTINGS, _THRESHOLDS, _CANDIDATES = DecouplingSettings(), Thresholds(), 8


class Job:
    """From the command line's arguments."""

    def __init__(self) -> None:
        app, self.servers, prefix, model_file = sys.argv[1:5]
        self.group = prefix + app
        self._models = joblib.load(model_file)
        self._predict: Callable[[Any, Any], Sequence[Any]]
        self.validate: Callable[[Any], Any]
        if app == "decoupling":
            self.source, self.sink = f"{self.group}.reports", f"{self.group}.decisions"
            self.validate, self._scope, self._predict = REPORT.validate_json, "cluster", _decide
        else:
            self.source, self.sink = f"{self.group}.requests", f"{self.group}.candidates"
            self.validate, self._scope, self._predict = REQUEST.validate_json, "site", _rank

    def answer(self, messages: Sequence[Any]) -> list[Any]:
        """One `predict` for each scope in the batch."""
        by_scope = defaultdict(list)
        for message in messages:
            by_scope[message[self._scope]].append(message)
        return [
            answer
            for scope, own in by_scope.items()
            for answer in self._predict(self._models[scope], own)
        ]


def _decide(model: Any, reports: Sequence[Report]) -> list[Decision]:
    scaling, svc = model
    sub6 = Levels.of_measurements([report["sub6"] for report in reports])
    classes = svc.predict(standardise(raw_features(sub6), scaling))
    guesses = Guesses(classes, classes, _THRESHOLDS.predict(sub6, _SETTINGS), "svm")
    return blind_decisions(reports, guesses, best_aps(sub6), [None] * len(reports), 1, time.time())


def _rank(model: Any, requests: Sequence[Request]) -> list[Candidates]:
    names, numbers, origin_m, forest = model
    votes = forest.predict(feature_matrix(requests, numbers, origin_m))
    for row, request in enumerate(requests):
        if (serving := numbers.get(request["serving_beam"])) is not None:
            votes[row, serving] = -1
    best = np.argsort(-votes)[:, :_CANDIDATES]
    scores, now = np.take_along_axis(votes, best, axis=1).round(5), time.time()
    return [
        {
            "id": request["id"],
            "time": request["time"],
            "decided_at": now,
            "site": request["site"],
            "ue": request["ue"],
            "beams": beams,
            "scores": own_scores,
            "model_version": 1,
            "sweep": None,
            "source": "forest",
        }
        for request, beams, own_scores in zip(
            requests, names[best].tolist(), scores.tolist(), strict=True
        )
    ]

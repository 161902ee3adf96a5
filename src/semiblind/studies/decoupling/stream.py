"""Our experiment: accuracy in stream order against the share of reports that measure 28 GHz."""

from itertools import product
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel

from semiblind.evaluation.decoupling import DecouplingEvaluation, evaluate_decoupling, true_classes
from semiblind.measurements.records import DecouplingRecording
from semiblind.models.decoupling.settings import DecouplingSettings
from semiblind.studies.decoupling.settings import StudySettings
from semiblind.studies.decoupling.subject import take_rows
from semiblind.studies.progress import Progress

Policy = Literal["paper", "audits", "probes"]
POLICIES: dict[Policy, str] = {
    "paper": "Paper's profile",
    "audits": "Random audits",
    "probes": "Audits and probes",
}
AUDIT_SHARES = (0.02, 0.05, 0.10, 0.20)
PROBE_BUDGETS = (0.04, 0.07, 0.10, 0.20)


class StreamPoint(BaseModel):
    """One way to measure: means over its runs, on the rows after the training window."""

    policy: Policy
    budget: float
    mmwave_share: float
    accuracy: float
    accuracy_lowest: float
    accuracy_highest: float
    baseline_accuracy: float


class StreamScores(BaseModel):
    rows: int
    training_samples: int
    points: list[StreamPoint]
    """Empty if no row after the training window has a class."""


class _Trial(NamedTuple):
    policy: Policy
    budget: float


def stream_scores(
    recording: DecouplingRecording, study: StudySettings, progress: Progress
) -> StreamScores:
    """Plays one cluster's first rows through the learner that the Kafka app runs."""
    recording = take_rows(recording, np.arange(min(len(recording), study.rows)))
    default = study.learner()
    window = min(default.training_samples, len(recording) // 3)
    base = default.model_copy(update={"training_samples": window})
    trials = [
        *(_Trial("audits", share) for share in AUDIT_SHARES),
        *(_Trial("probes", budget) for budget in PROBE_BUDGETS),
    ]
    # The paper's profile draws nothing at random, so one run says it all.
    steps = [(0, _Trial("paper", 0.0)), *product(range(study.runs), trials)]
    runs: dict[_Trial, list[DecouplingEvaluation]] = {}
    if true_classes(recording, base)[window:].any():
        for run, trial in progress(steps, "Stream order"):
            settings = _settings(base, trial, seed=study.seed + run)
            runs.setdefault(trial, []).append(evaluate_decoupling(recording, settings))
    points = [_point(trial, results) for trial, results in runs.items()]
    return StreamScores(rows=len(recording), training_samples=window, points=points)


def _settings(base: DecouplingSettings, trial: _Trial, seed: int) -> DecouplingSettings:
    changes: dict[Policy, dict[str, object]] = {
        "paper": {"profile": "paper"},
        "audits": {"probes": False, "audit_share": trial.budget, "mmwave_budget": trial.budget},
        "probes": {"mmwave_budget": trial.budget},
    }
    return DecouplingSettings.model_validate(
        base.model_dump() | changes[trial.policy] | {"seed": seed}
    )


def _point(trial: _Trial, runs: list[DecouplingEvaluation]) -> StreamPoint:
    accuracy = np.array([run.accuracy for run in runs])
    return StreamPoint(
        policy=trial.policy,
        budget=trial.budget,
        mmwave_share=float(np.mean([run.mmwave_share for run in runs])),
        accuracy=accuracy.mean(),
        accuracy_lowest=accuracy.min(),
        accuracy_highest=accuracy.max(),
        baseline_accuracy=float(np.mean([run.baseline_accuracy for run in runs])),
    )

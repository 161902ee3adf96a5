"""Our experiment: accuracy in stream order against the share of reports that measure 28 GHz."""

from itertools import product
from math import ceil
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel

from semiblind.apps import DECOUPLING
from semiblind.evaluation.decoupling import DecouplingEvaluation, true_classes
from semiblind.evaluation.run import score
from semiblind.measurements.recordings import DecouplingRecording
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
RIVALS = {
    "last_class": "Last measured class",
    "commonest_class": "Commonest class",
    "thresholds": "Fixed thresholds",
}
MIN_SCORED_ROWS = 500
"""Then the smallest budget buys ten measurements."""
MAX_WINDOW_SHARE = 0.05
"""A UE obeys in its next report, so with many UEs the window runs on into the scored rows. Where
it takes more of them than this, it outweighs the budgets."""


class StreamPoint(BaseModel):
    """One way to measure: means over its runs, on the rows after the training window."""

    policy: Policy
    budget: float
    mmwave_share: float
    accuracy: float
    accuracy_lowest: float
    accuracy_highest: float
    baseline_accuracy: float
    rivals: dict[str, float]
    """Each simple rule on the same rows, measuring as large a share."""


class StreamScores(BaseModel):
    rows: int
    training_samples: int
    scored_rows: int
    """Those after the window that have a class."""
    scored_rows_needed: int
    points: list[StreamPoint]
    """Empty if the scored rows are too few."""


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
    scored = np.count_nonzero(true_classes(recording, base)[window:])
    needed = MIN_SCORED_ROWS
    runs: dict[_Trial, list[DecouplingEvaluation]] = {}
    if scored >= needed:
        # It draws nothing at random, so one run says it all, and it measures only the window.
        paper = _play(recording, base, _Trial("paper", 0.0), study.seed)
        needed = max(needed, ceil(scored * paper.mmwave_share / MAX_WINDOW_SHARE))
    if scored >= needed:
        runs[_Trial("paper", 0.0)] = [paper]
        for run, trial in progress(list(product(range(study.runs), trials)), "Stream order"):
            runs.setdefault(trial, []).append(_play(recording, base, trial, study.seed + run))
    points = [_point(trial, results) for trial, results in runs.items()]
    return StreamScores(
        rows=len(recording),
        training_samples=window,
        scored_rows=scored,
        scored_rows_needed=needed,
        points=points,
    )


def _play(
    recording: DecouplingRecording, base: DecouplingSettings, trial: _Trial, seed: int
) -> DecouplingEvaluation:
    changes: dict[Policy, dict[str, object]] = {
        "paper": {"profile": "paper"},
        "audits": {"probes": False, "audit_share": trial.budget, "mmwave_budget": trial.budget},
        "probes": {"mmwave_budget": trial.budget},
    }
    settings = DecouplingSettings.model_validate(
        base.model_dump() | changes[trial.policy] | {"seed": seed}
    )
    result: DecouplingEvaluation = score(DECOUPLING, recording, lambda _: settings)
    return result


def _point(trial: _Trial, runs: list[DecouplingEvaluation]) -> StreamPoint:
    accuracy = np.array([run.accuracy for run in runs])
    rivals = {name: float(np.mean([run.rivals[name] for run in runs])) for name in runs[0].rivals}
    return StreamPoint(
        policy=trial.policy,
        budget=trial.budget,
        mmwave_share=float(np.mean([run.mmwave_share for run in runs])),
        accuracy=accuracy.mean(),
        accuracy_lowest=accuracy.min(),
        accuracy_highest=accuracy.max(),
        baseline_accuracy=rivals["thresholds"],
        rivals=rivals,
    )
